/** All daemons ask for a given value at about the same time, so only the newest values need to be kept. */
const MAX_VALUES = 256;

/** One copy of each immutable value for all the daemons of a simulation. */
export class SharedValues {
  readonly #values = new Map<string, unknown>();

  readonly share = <T>(key: string, make: () => T): T => {
    if (this.#values.has(key)) return this.#values.get(key) as T;
    const value = make();
    this.#values.set(key, value);
    if (this.#values.size > MAX_VALUES) this.#values.delete(this.#values.keys().next().value!);
    return value;
  };
}
