import type { LookupFunction } from 'node:net';

const MAX_REMEMBERED = 1024;

/**
 * Chooses among the addresses of a name. A dial takes the first that connects, which may be a daemon that is still
 * joining, or the caller itself. So an address that has hung up without a word goes last the next time.
 */
export class AddressOrder {
  /** The latest comes last. */
  readonly #fruitless = new Set<string>();

  readonly lookup: LookupFunction = (name, options, done) => {
    process.getBuiltinModule('node:dns').lookup(name, { ...options, all: true }, (error, found) => {
      if (error) return done(error, []);
      const order = [...this.#fruitless];
      const sorted = found.toSorted((a, b) => order.indexOf(a.address) - order.indexOf(b.address));
      if (options.all) done(null, sorted);
      else done(null, sorted[0]?.address ?? '', sorted[0]?.family);
    });
  };

  noteFruitless(address: string): void {
    const fruitless = this.#fruitless;
    fruitless.delete(address);
    if (fruitless.add(address).size > MAX_REMEMBERED)
      fruitless.delete(fruitless.values().next().value as string);
  }
}
