import { setFlagsFromString } from 'node:v8';

/**
 * For a process that lives for months. Under a steady stream of jobs V8 would double its young space up to 32 MiB,
 * and let garbage pile up to four times what is live, which is only a dozen MiB. That slows the start of
 * every rank, which forks the whole process.
 *
 * The flags that cap the spaces count only on a command line, but V8 reads these each time that it resizes one.
 * Call it after the imports: once a flag has changed, Node compiles its own modules from source.
 */
export function keepHeapSteady(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=20');
}
