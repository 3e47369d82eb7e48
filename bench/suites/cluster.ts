// Replica 0 founds the cluster and is the root. The calls come from replica 1, so that each crosses the network.
import { compare } from '../harness/comparison.ts';
import { startNats } from '../harness/nats.ts';
import { freeAddresses, startEtcd, startJetStream } from '../harness/stores.ts';
import { Worker } from '../harness/worker.ts';
import type { ReplicaWorker } from '../workers/replica.ts';
import { natsRoundTrip } from './messaging.ts';
import { type Suite, scaled } from './suite.ts';

const PUTS = [
  { atOnce: 1, count: 2000 },
  { atOnce: 256, count: 20_000 },
];

export const cluster: Suite = {
  hosts: 0,
  async *run(effort) {
    const seeds = await freeAddresses(3);
    const replicas = seeds.map(() => new Worker<ReplicaWorker>('replica'));
    const caller = replicas[1] as Worker<ReplicaWorker>;
    await Promise.all(replicas.map((replica, index) => replica.call('join', seeds, index)));
    const [etcd, jetStream, nats] = [
      await startEtcd(),
      await startJetStream(),
      await startNats({ hasTls: true }),
    ];
    try {
      for (const { atOnce, count: full } of PUTS) {
        const count = scaled(effort, full);
        const targets = ['etcd', 'JetStream'].map((peer) => ({ ours: 'radixrun', peer, factor: 1 }));
        yield await compare(
          { title: `Writes to 3 replicas, ${atOnce} at a time`, unit: 'a second', better: 'higher', targets },
          effort,
          {
            radixrun: () => caller.call('putRate', count, atOnce),
            etcd: etcd && (() => etcd.client.call('putRate', count, atOnce)),
            JetStream: jetStream && (() => jetStream.client.call('putRate', count, atOnce)),
          },
        );
      }
      const trips = scaled(effort, 3000);
      yield await compare(
        { title: 'A request through a relay', unit: 'µs', better: 'lower', targets: [] },
        effort,
        {
          radixrun: async () => 1000 * (await caller.call('roundTrip', '2', trips)),
          'NATS with TLS': natsRoundTrip(nats, trips),
        },
      );
    } finally {
      for (const replica of replicas) replica.kill();
      for (const peer of [etcd, jetStream, nats]) peer?.close();
    }
  },
};
