// Daemon 1 sends to daemon 2 through the root, as one NATS client does to another through the server.
import { compare, type Result, type Trial } from '../harness/comparison.ts';
import { type Nats, startNats } from '../harness/nats.ts';
import { type RemoteDaemon, withOverlay } from '../harness/overlay.ts';
import { Worker } from '../harness/worker.ts';
import type { BareWorker } from '../workers/bare.ts';
import { type Effort, type Suite, scaled } from './suite.ts';

const MIB = 1024 * 1024;

interface Peers {
  readonly nats: Nats | undefined;
  readonly natsWithTls: Nats | undefined;
  readonly bare: Bare;
}

type Bare = Readonly<Record<'relay' | 'sender' | 'receiver', Worker<BareWorker>>>;

/** Messages a second, from the first send to the last handler. */
async function rateOf(count: number, began: Promise<number>, ended: Promise<number>): Promise<number> {
  const [startMs, endMs] = await Promise.all([began, ended]);
  return (1000 * count) / (endMs - startMs);
}

export async function sendRate(
  sender: RemoteDaemon,
  receiver: RemoteDaemon,
  count: number,
  bytes: number,
): Promise<number> {
  await receiver.call('expect', count, bytes);
  return rateOf(
    count,
    sender.call('send', 2, count, bytes),
    receiver.call('received').then(({ atMs }) => atMs),
  );
}

function natsRate(
  nats: Nats | undefined,
  how: 'publish' | 'publishKept',
  count: number,
  bytes: number,
): Trial | undefined {
  if (!nats) return undefined;
  return async () => {
    await nats.receiver.call('expect', count, bytes);
    return rateOf(count, nats.sender.call(how, count, bytes), nats.receiver.call('received'));
  };
}

export function natsRoundTrip(nats: Nats | undefined, count: number): Trial | undefined {
  return nats && (async () => 1000 * (await nats.sender.call('roundTrip', count)));
}

async function startBare(): Promise<Bare> {
  const worker = (): Worker<BareWorker> => new Worker('bare');
  const bare = { relay: worker(), sender: worker(), receiver: worker() };
  const address = await bare.relay.call('relay');
  await Promise.all([
    bare.sender.call('connectSender', address),
    bare.receiver.call('connectReceiver', address),
  ]);
  return bare;
}

async function bareRate({ sender, receiver }: Bare, count: number, bytes: number): Promise<number> {
  await receiver.call('expect', count, bytes);
  return rateOf(count, sender.call('send', count, bytes), receiver.call('received'));
}

async function measure(
  effort: Effort,
  sender: RemoteDaemon,
  receiver: RemoteDaemon,
  { nats, natsWithTls, bare }: Peers,
): Promise<Result[]> {
  const [small, kept, trips, large] = [500_000, 20_000, 3000, 200].map((count) => scaled(effort, count)) as [
    number,
    number,
    number,
    number,
  ];
  const against = (peer: string, factor: number): { ours: string; peer: string; factor: number } => ({
    ours: 'radixrun',
    peer,
    factor,
  });
  return [
    await compare(
      {
        title: 'Sends of 64 B through a relay',
        unit: 'a second',
        better: 'higher',
        targets: [against('NATS core', 2), against('JetStream', 10)],
      },
      effort,
      {
        radixrun: () => sendRate(sender, receiver, small, 64),
        'NATS core': natsRate(nats, 'publish', small, 64),
        'NATS with TLS': natsRate(natsWithTls, 'publish', small, 64),
        JetStream: natsRate(nats, 'publishKept', kept, 64),
      },
    ),
    await compare(
      {
        title: 'Round trip through a relay',
        unit: 'µs',
        better: 'lower',
        targets: [against('NATS with TLS', 1)],
      },
      effort,
      {
        radixrun: async () => 1000 * (await sender.call('roundTrip', 2, trips)),
        'NATS core': natsRoundTrip(nats, trips),
        'NATS with TLS': natsRoundTrip(natsWithTls, trips),
        'bare links': async () => 1000 * (await bare.sender.call('roundTrip', trips)),
      },
    ),
    await compare(
      {
        title: 'Sends of 1 MiB through a relay',
        unit: 'MiB/s',
        better: 'higher',
        targets: [against('NATS with TLS', 1)],
      },
      effort,
      {
        radixrun: () => sendRate(sender, receiver, large, MIB),
        'NATS core': natsRate(nats, 'publish', large, MIB),
        'NATS with TLS': natsRate(natsWithTls, 'publish', large, MIB),
        'bare links': () => bareRate(bare, large, MIB),
      },
    ),
  ];
}

export const messaging: Suite = {
  hosts: 0,
  async *run(effort) {
    const [nats, natsWithTls] = [await startNats({ hasTls: false }), await startNats({ hasTls: true })];
    const bare = await startBare();
    try {
      yield* await withOverlay(3, {}, (daemon) =>
        measure(effort, daemon(1), daemon(2), { nats, natsWithTls, bare }),
      );
    } finally {
      for (const worker of Object.values(bare)) worker.kill();
      nats?.close();
      natsWithTls?.close();
    }
  },
};
