/**
 * Which of a host's GPUs are in use, by any of its jobs. A GPU is known by its place in the host's list. The controller
 * only counts them, and this makes sure that no two attempts have the same one.
 */
export class GpuPool {
  readonly #taken = new Set<number>();
  readonly #waiting = new Set<() => void>();

  /** The first `count` that are free among `total`. If there are too few, `retry` is called when some come free. */
  take(count: number, total: number, retry: () => void): number[] | undefined {
    const free: number[] = [];
    for (let gpu = 0; gpu < total && free.length < count; gpu++) if (!this.#taken.has(gpu)) free.push(gpu);
    if (free.length < count) return void this.#waiting.add(retry);
    for (const gpu of free) this.#taken.add(gpu);
    return free;
  }

  release(gpus: readonly number[]): void {
    if (gpus.length === 0) return;
    for (const gpu of gpus) this.#taken.delete(gpu);
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    for (const retry of waiting) retry();
  }
}
