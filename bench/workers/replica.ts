import { type Cluster, joinCluster, type ReplicatedState } from '../../daemon/cluster/index.ts';
import { expectThat } from '../harness/comparison.ts';
import { serve } from '../harness/worker.ts';
import { callRate, meanMs, nthPut } from './traffic.ts';

type Entries = Record<string, Uint8Array>;

let cluster: Cluster;
let store: ReplicatedState<Entries, ReturnType<typeof nthPut>, void>;

const functions = {
  async join(seeds: string[], index: number): Promise<void> {
    const secret = 'the secret of the benchmark';
    cluster = await joinCluster({ secret, seeds, listen: seeds[index], name: String(index) });
    cluster.respond('ping', (message) => message);
    store = await cluster.replicate('store', {
      initial: (): Entries => ({}),
      apply: (entries, { key, value }) => void (entries[key] = value),
    });
  },
  putRate: (count: number, atOnce: number) => callRate(count, atOnce, (nth) => store.submit(nthPut(nth))),
  roundTrip: (to: string, count: number) =>
    meanMs(count, async (nth) => {
      const message = Buffer.alloc(64, nth);
      expectThat(message.equals(await cluster.request(to, 'ping', message)), 'the reply differs');
    }),
};

export type ReplicaWorker = typeof functions;
serve(functions);
