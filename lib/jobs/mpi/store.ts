import { MPI_LIMITS } from './limits.ts';

/** Hears the value, or undefined if its owner has ended without putting it. */
export type ValueListener = (value: Uint8Array | undefined) => void;

/** Values by owner and key. */
export class ValueStore {
  #bytes = 0;
  readonly #values = new Map<string, Uint8Array>();
  readonly #listeners = new Map<number, Map<string, Set<ValueListener>>>();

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
    const listeners = this.#listeners.get(owner)?.get(key) ?? [];
    this.#listeners.get(owner)?.delete(key);
    for (const listener of listeners) listener(value);
    return true;
  }

  /** For a key that has no value yet. Returns a function that ends the wait. */
  watch(owner: number, key: string, listener: ValueListener): () => void {
    const keys = this.#listeners.get(owner) ?? new Map<string, Set<ValueListener>>();
    const listeners = keys.get(key) ?? new Set();
    this.#listeners.set(owner, keys.set(key, listeners.add(listener)));
    return () => {
      listeners.delete(listener);
      if (listeners.size === 0 && keys.get(key) === listeners) keys.delete(key);
    };
  }

  ownerEnded(owner: number): void {
    const keys = this.#listeners.get(owner);
    this.#listeners.delete(owner);
    for (const listeners of keys?.values() ?? []) for (const listener of listeners) listener(undefined);
  }
}
