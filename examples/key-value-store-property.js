// A property test of key-value-store.js: whichever replica fails, and whenever, no confirmed increment is lost.
// Run it with: node key-value-store-property.js [NUMBER OF SEEDS]
import assert from 'node:assert/strict';
import { simulate } from 'radixrun/sim';
import { openStore } from './key-value-store.js';

async function history(sim) {
  const hosts = [sim.addHost(), sim.addHost(), sim.addHost()];
  const seeds = hosts.map(({ address }) => address);
  const start = async (host) => openStore(await sim.joinCluster({ host, seeds }));
  const stores = await Promise.all(hosts.map(start));
  const pick = (choices) => choices[Math.floor(sim.random() * choices.length)];
  const victim = pick([0, 1, 2]);

  async function addTen(store) {
    for (let done = 0; done < 10; ) {
      const seen = await store.get('counter');
      if (await store.compareAndSet('counter', seen, (seen ?? 0) + 1)) done++;
    }
  }

  async function fail() {
    await sim.sleep(100 * sim.random());
    const fault = pick(['kill', 'crash', 'cut']);
    const undo = sim[fault](hosts[victim]);
    await sim.sleep(40_000 * sim.random());
    if (fault === 'cut') undo();
    else stores[victim] = await start(hosts[victim]);
  }

  await Promise.all([fail(), ...stores.filter((_, index) => index !== victim).map(addTen)]);
  for (const store of stores) assert.equal(await store.get('counter'), 20);
}

const count = Number(process.argv[2] ?? 100);
for (let seed = 1; seed <= count; seed++) {
  await simulate({ seed }, history).catch((cause) =>
    assert.fail(new Error(`seed ${seed} failed`, { cause })),
  );
}
console.log(`${count} histories lost no increment`);
