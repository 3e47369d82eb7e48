/** Below this many spent places, moving the rest to the front costs more than it frees. */
const COMPACT_AFTER = 16;

/** First in, first out, in constant time at any length, which `Array.prototype.shift` is not. */
export class Queue<T> {
  #items: (T | undefined)[] = [];
  #head = 0;

  get length(): number {
    return this.#items.length - this.#head;
  }

  get first(): T | undefined {
    return this.#items[this.#head];
  }

  get last(): T | undefined {
    return this.at(this.length - 1);
  }

  at(offset: number): T | undefined {
    return offset < 0 ? undefined : this.#items[this.#head + offset];
  }

  push(item: T): void {
    this.#items.push(item);
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.#items[this.#head];
    this.#items[this.#head++] = undefined;
    if (this.#head >= this.length && this.#head >= COMPACT_AFTER) {
      this.#items = this.#items.slice(this.#head);
      this.#head = 0;
    }
    return item;
  }

  /** Removes and yields items from the front for as long as `test` holds. */
  *shiftWhile(test: (item: T) => boolean): Generator<T> {
    while (this.length > 0 && test(this.first as T)) yield this.shift() as T;
  }

  /** Keeps the first `length` items. */
  truncate(length: number): void {
    this.#items.length = this.#head + Math.min(length, this.length);
  }

  *[Symbol.iterator](): Generator<T> {
    for (let offset = 0; offset < this.length; offset++) yield this.at(offset) as T;
  }
}
