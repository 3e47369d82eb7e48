// A user's program. It must compile under strict options, and each wrong line must not.
import { fileURLToPath } from 'node:url';
import { Daemon, OverlayError, routingTree, type View } from 'radixrun';
import { connect } from 'radixrun/client';
import { joinCluster } from 'radixrun/cluster';
import { launch } from 'radixrun/launch';
import { simulate } from 'radixrun/sim';

async function asRank(): Promise<void> {
  const job = await connect();
  const { data } = await job.fence<number>('sum', { data: job.rank + 1 });
  if (job.rank === 0) console.log('client', [...data.values()]);
}

/** Written for a real daemon, and given a simulated one. */
async function missing(daemon: Daemon): Promise<readonly number[]> {
  return (await daemon.fence('step', { members: [0, 2], onFailure: 'continue' })).failed;
}

async function asService(): Promise<void> {
  const root = await Daemon.start({ listen: '127.0.0.1:0' });
  const peer = await Daemon.join({ listen: '127.0.0.1:0', secret: root.secret, contacts: [root.address] });
  const view: View = peer.view;
  const refusal = await peer.send(9, 'topic', null).catch((error: unknown) => error);
  const parent = routingTree({ size: 8, radix: 2, absent: [1, 3] }).parent(7);
  console.log('library', view.members, parent, refusal instanceof OverlayError && refusal.code);
  await Promise.all([root.close(), peer.close()]);

  await simulate({ seed: 1 }, async (sim) => {
    const [first, , last] = await sim.overlay(3);
    sim.kill(last!);
    console.log('sim', await missing(first!));
  });

  const command = [process.execPath, fileURLToPath(import.meta.url)];
  console.log('launch', (await launch({ localHosts: 2, command }).result).outcome);
}

interface Service {
  topics: { news: string };
  methods: { sum(terms: [number, number]): number };
}

export async function typedReplica(): Promise<number> {
  const cluster = await joinCluster<Service>({ secret: '', seeds: [] });
  cluster.subscribe('news', (text) => text.trim());
  cluster.respond('sum', ([x, y]) => x + y);
  // @ts-expect-error
  await cluster.xcast('news', 1);
  // @ts-expect-error
  await cluster.request('a', 'product', [1, 2]);
  return cluster.request('a', 'sum', [1, 2]);
}

export function mistakes(daemon: Daemon): void {
  // @ts-expect-error
  daemon.on('view', ({ nothing }) => nothing);
  // @ts-expect-error
  launch({ onFailure: 'shrug' });
  // @ts-expect-error
  void connect().then((job) => job.rank.length);
  // @ts-expect-error
  void simulate({ seed: 1 }, async (sim) => sim.kill('all'));
}

await (process.env.RADIXRUN_RANK === undefined ? asService() : asRank());
