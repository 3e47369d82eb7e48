const MIB = 2 ** 20;
/** How much output passes between two looks at the heap. */
const LOOK_AFTER_BYTES = 16 * MIB;
const HEADROOM_BYTES = 128 * MIB;

/**
 * V8 collects the whole heap whenever buffers of about its size have been allocated. Under a flood of output, with the
 * launcher's small heap, that is a quarter of its work. Call the result with the size of each chunk of output: it
 * gives a small heap more room. The flag holds for the whole process, so this is for the command and not the library.
 */
export function heapRoomForOutput(): (bytes: number) => void {
  let unseenBytes = 0;
  return (bytes) => {
    if ((unseenBytes += bytes) < LOOK_AFTER_BYTES) return;
    unseenBytes = 0;
    const v8 = process.getBuiltinModule('node:v8');
    const percent = Math.round((100 * HEADROOM_BYTES) / v8.getHeapStatistics().used_heap_size);
    // 0 leaves the choice to V8, which lets a heap grow by 300% at most.
    v8.setFlagsFromString(`--heap-growing-percent=${percent > 300 ? percent : 0}`);
  };
}
