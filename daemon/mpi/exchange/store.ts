import { MPI_LIMITS } from '../limits.ts';

/** Hears the value, or undefined if its owner has ended without putting it. */
export type Watcher = (value: Uint8Array | undefined) => void;

/** Values by owner and key. */
export class Store {
  #bytes = 0;
  readonly #values = new Map<string, Uint8Array>();
  readonly #watchers = new Map<number, Map<string, Set<Watcher>>>();

  get bytes(): number {
    return this.#bytes;
  }

  get(owner: number, key: string): Uint8Array | undefined {
    return this.#values.get(`${owner} ${key}`);
  }

  /** Returns false, and keeps the old value, if the store would grow by more than `roomBytes`. */
  set(owner: number, key: string, value: Uint8Array, roomBytes: number): boolean {
    const old = this.get(owner, key);
    const growth = value.length + (old ? -old.length : key.length + MPI_LIMITS.entryBytes);
    if (growth > roomBytes) return false;
    this.#bytes += growth;
    this.#values.set(`${owner} ${key}`, value);
    const watchers = this.#watchers.get(owner)?.get(key) ?? [];
    this.#watchers.get(owner)?.delete(key);
    for (const watcher of watchers) watcher(value);
    return true;
  }

  /** For a key that has no value yet. Returns a function that ends the wait. */
  watch(owner: number, key: string, watcher: Watcher): () => void {
    const keys = this.#watchers.get(owner) ?? new Map<string, Set<Watcher>>();
    const watchers = keys.get(key) ?? new Set();
    this.#watchers.set(owner, keys.set(key, watchers.add(watcher)));
    return () => {
      watchers.delete(watcher);
      if (watchers.size === 0 && keys.get(key) === watchers) keys.delete(key);
    };
  }

  ownerEnded(owner: number): void {
    const keys = this.#watchers.get(owner);
    this.#watchers.delete(owner);
    for (const watchers of keys?.values() ?? []) for (const watcher of watchers) watcher(undefined);
  }
}
