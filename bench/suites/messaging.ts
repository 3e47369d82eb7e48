// Daemon 1 sends to daemon 2 through the root, as one NATS client does to another through the server.
import type { ChildProcess } from 'node:child_process';
import { findProgram, scratch, start, stop } from '../harness/commands.ts';
import { compare, type Result, type Trial } from '../harness/comparison.ts';
import { type RemoteDaemon, withOverlay } from '../harness/overlay.ts';
import { Worker } from '../harness/worker.ts';
import type { BareWorker } from '../workers/bare.ts';
import type { NatsWorker } from '../workers/nats.ts';
import { type Effort, type Suite, scaled } from './suite.ts';

const MIB = 1024 * 1024;

interface Nats {
  readonly server: ChildProcess;
  readonly sender: Worker<NatsWorker>;
  readonly receiver: Worker<NatsWorker>;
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

async function startNats(): Promise<Nats | undefined> {
  const program = findProgram('nats-server');
  if (!program) return undefined;
  const server = start([
    program,
    '--addr',
    '127.0.0.1',
    '--port',
    '-1',
    '--jetstream',
    '--store_dir',
    scratch(),
  ]);
  let log = '';
  const port = await new Promise<number>((resolve, reject) => {
    server.once('exit', () => reject(new Error(`nats-server ended: ${log}`)));
    server.stderr?.on('data', (chunk) => {
      const [, found] =
        /client connections on 127\.0\.0\.1:(\d+)[\s\S]*Server is ready/.exec((log += chunk)) ?? [];
      if (found) resolve(Number(found));
    });
  });
  const [sender, receiver] = [new Worker<NatsWorker>('nats'), new Worker<NatsWorker>('nats')];
  await Promise.all([sender.call('connect', port), receiver.call('connect', port)]);
  await receiver.call('subscribe');
  return { server, sender, receiver };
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
  nats: Nats | undefined,
  bare: Bare,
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
        targets: [against('NATS core', 1), against('JetStream', 10)],
      },
      effort,
      {
        radixrun: () => sendRate(sender, receiver, small, 64),
        'NATS core': natsRate(nats, 'publish', small, 64),
        JetStream: natsRate(nats, 'publishKept', kept, 64),
      },
    ),
    await compare(
      {
        title: 'Round trip through a relay',
        unit: 'µs',
        better: 'lower',
        targets: [against('NATS request', 1)],
      },
      effort,
      {
        radixrun: async () => 1000 * (await sender.call('roundTrip', 2, trips)),
        'NATS request': nats && (async () => 1000 * (await nats.sender.call('roundTrip', trips))),
        'bare links': async () => 1000 * (await bare.sender.call('roundTrip', trips)),
      },
    ),
    await compare(
      {
        title: 'Sends of 1 MiB through a relay',
        unit: 'MiB/s',
        better: 'higher',
        targets: [against('NATS core', 1.5)],
      },
      effort,
      {
        radixrun: () => sendRate(sender, receiver, large, MIB),
        'NATS core': natsRate(nats, 'publish', large, MIB),
        'bare links': () => bareRate(bare, large, MIB),
      },
    ),
  ];
}

export const messaging: Suite = {
  hosts: 0,
  async *run(effort) {
    const nats = await startNats();
    const bare = await startBare();
    try {
      yield* await withOverlay(3, {}, (daemon) => measure(effort, daemon(1), daemon(2), nats, bare));
    } finally {
      for (const worker of Object.values(bare)) worker.kill();
      nats?.sender.kill();
      nats?.receiver.kill();
      if (nats) stop(nats.server);
    }
  },
};
