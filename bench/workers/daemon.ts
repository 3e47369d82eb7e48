import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Daemon, ringStrategy, type Strategy } from '../../daemon/index.ts';
import { expectThat, upTo } from '../harness/comparison.ts';
import { serve, sharedNowMs } from '../harness/worker.ts';
import { DeliveryCheck, meanMs, sendNumbered } from './traffic.ts';

const COMMON = { listen: '127.0.0.1:0', secret: 'a secret for benchmarks only' };

export interface FounderOptions {
  readonly size?: number;
  readonly radix?: number;
  readonly strategy?: 'ack' | 'ring';
  readonly ringMessages?: number;
  /** A ring of `ringMessages` at the source alone, to show what the relays' rings save and cost. */
  readonly sourceOnly?: boolean;
}

function sourceOnlyRing({
  ringMessages: maxMessages,
  sourceOnly,
}: FounderOptions): { strategy: Strategy } | undefined {
  if (!sourceOnly) return undefined;
  const { parameters: _, ...ring } = ringStrategy({ maxMessages });
  const create: Strategy['create'] = (port) => Object.assign(ring.create(port), { relayBounds: undefined });
  return { strategy: { ...ring, name: 'ring at the source', create } };
}

let daemon: Daemon;
let tally: DeliveryCheck;
let viewedAtMs = 0;
let xcastsHeard = 0;
let onPong: (message: Buffer) => void;

function listen(): void {
  daemon.on('view', () => (viewedAtMs = sharedNowMs()));
  daemon.on('loss', ({ to, count }) => to === daemon.rank && tally.skip(count));
  daemon.subscribe<Buffer>('numbered', (message) => tally.take(message));
  daemon.subscribe('ping', (message, { from }) => void daemon.send(from, 'pong', message));
  daemon.subscribe<Buffer>('pong', (message) => onPong(message));
  daemon.subscribe('news', () => xcastsHeard++);
}

const functions = {
  async start(given: FounderOptions): Promise<string> {
    const { ringMessages, sourceOnly: _, ...options } = given;
    const sized = ringMessages && { strategy: ringStrategy({ maxMessages: ringMessages }) };
    daemon = await Daemon.start({ ...COMMON, ...options, ...sized, ...sourceOnlyRing(given) });
    listen();
    return daemon.address;
  },
  async join(contact: string, rank: number, founder: FounderOptions): Promise<void> {
    daemon = await Daemon.join({ ...COMMON, contacts: [contact], rank, ...sourceOnlyRing(founder) });
    listen();
  },
  meet: (size: number) => daemon.fence('meet', { members: upTo(size) }),
  stats: () => daemon.stats(),
  cpuMicroseconds: () => process.cpuUsage().user + process.cpuUsage().system,

  expect(count: number, bytes: number, timesGaps = false): void {
    tally = new DeliveryCheck(count, bytes, timesGaps);
  },
  received: async () => ({ atMs: await tally.finished, lost: tally.lost, longestGapMs: tally.longestGapMs }),
  send: (to: number, count: number, bytes: number) =>
    sendNumbered(
      { count, bytes, burst: 2000 },
      (message) => daemon.send(to, 'numbered', message),
      (sends) => sends.at(-1) as Promise<void>,
    ),
  /** Queues all the messages, and returns without waiting for them to be sent. */
  pour(to: number, count: number, bytes: number): void {
    void sendNumbered(
      { count, bytes, burst: count },
      (message) => daemon.send(to, 'numbered', message),
      async () => {},
    );
  },
  roundTrip: (to: number, count: number) =>
    meanMs(count, async (nth) => {
      const message = Buffer.alloc(64, nth);
      const pong = new Promise<Buffer>((resolve) => (onPong = resolve));
      void daemon.send(to, 'ping', message);
      expectThat(message.equals(await pong), 'the reply differs');
    }),

  fences: (count: number) => meanMs(count, () => daemon.fence('step')),
  /** Enters fences that the other members do not, and resolves once the root has them all. */
  async openFences(count: number): Promise<void> {
    for (const nth of upTo(count)) daemon.fence(`open ${nth}`).catch(() => {});
    await daemon.fence('alone', { members: [daemon.rank] });
  },
  liveBytes(): number {
    setFlagsFromString('--expose-gc');
    runInNewContext('gc()');
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },
  xcasts: (count: number) => meanMs(count, (nth) => daemon.xcast('news', nth)),
  xcastsHeard: () => xcastsHeard,
  /** Resolves to the time at which this daemon got the view in which `rank` is dead. */
  async deathSeen(rank: number): Promise<number> {
    while (!daemon.view.failed.includes(rank)) await once(daemon, 'view');
    const atMs = viewedAtMs;
    // Answering now would take the processor from the daemons that are still repairing.
    await new Promise((resolve) => setTimeout(resolve, 500));
    return atMs;
  },
};

export type DaemonWorker = typeof functions;
serve(functions);
