// A key-value store with a full copy on each daemon. Run it with: node examples/key-value-store.js
//
// Every daemon gets all xcasts in one order. So copies that apply each write when it arrives, their own too,
// stay equal, and a compare-and-set has the same outcome everywhere without a lock.
import { fileURLToPath } from 'node:url';
import { Daemon } from 'radixrun';

export class Store {
  #daemon;
  #entries = new Map();
  /** The outcomes of this copy's own writes, by their number. */
  #outcomes = new Map();
  #writes = 0;

  /** A copy starts empty, so all daemons must have joined before the first write. */
  constructor(daemon) {
    this.#daemon = daemon;
    daemon.subscribe('store', (write, { from }) => {
      const applies = !write.compare || this.#entries.get(write.key) === write.expected;
      if (applies) this.#entries.set(write.key, write.value);
      if (from === daemon.rank) this.#outcomes.get(write.number)?.(applies);
    });
  }

  get(key) {
    return this.#entries.get(key);
  }

  set(key, value) {
    return this.#write({ key, value });
  }

  /** Sets the key only if it still holds `expected`, and says whether it did. */
  compareAndSet(key, expected, value) {
    return this.#write({ key, value, expected, compare: true });
  }

  /** Resolves once this copy has applied every write that was finished anywhere before the call. */
  async sync() {
    await this.#write({ key: null, value: null });
  }

  async #write(write) {
    const number = this.#writes++;
    const outcome = new Promise((resolve) => this.#outcomes.set(number, resolve));
    try {
      await this.#daemon.xcast('store', { ...write, number });
      return await outcome;
    } finally {
      this.#outcomes.delete(number);
    }
  }
}

async function increment(store, key, times) {
  for (let done = 0; done < times; ) {
    const seen = store.get(key);
    if (await store.compareAndSet(key, seen, (seen ?? 0) + 1)) done++;
  }
}

async function demonstrate() {
  const listen = '127.0.0.1:0';
  const root = await Daemon.start({ listen, radix: 2 });
  const join = () => Daemon.join({ listen, secret: root.secret, contacts: [root.address] });
  const others = [await join(), await join(), await join()];
  const [rootStore, ...stores] = [root, ...others].map((daemon) => new Store(daemon));

  await rootStore.set('motto', 'carry on');
  console.log('Three daemons each add 50 to a counter, while the root goes away.');
  await Promise.all([root.close(), ...stores.map((store) => increment(store, 'counter', 50))]);

  for (const [index, store] of stores.entries()) {
    await store.sync();
    console.log(`daemon ${others[index].rank}: counter=${store.get('counter')} motto=${store.get('motto')}`);
  }
  await Promise.all(others.map((daemon) => daemon.close()));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await demonstrate();
