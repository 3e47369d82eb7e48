// The log of a world alone, on a network that the test steers.

import { expect, test } from 'vitest';
import { Exchange } from '../../lib/jobs/mpi/exchange.ts';
import { WorldLog } from '../../lib/jobs/mpi/world-log.ts';
import { unpackNotices } from '../../lib/jobs/wire/world.ts';
import { parentSeat, Tree } from '../../lib/overlay/consensus/tree.ts';
import { pack } from '../../lib/overlay/wire/codec.ts';
import { Queue } from '../../lib/queue.ts';
import { Random } from '../../sim/world/random.ts';

const range = (count: number, first = 0) => Array.from({ length: count }, (_, at) => first + at);
const parentAt = (radix: number) => (daemon: number) => (daemon === 0 ? null : parentSeat(daemon, radix));
const put = (rank: number, key: string, value = Buffer.alloc(0)) =>
  ({ type: 'put', rank, owner: rank, key, value }) as const;

/** Each step is drawn from all that could happen next. A dead host may run on for a while, as one cut off does. */
function history(seed: number) {
  const random = new Random(seed);
  const hosts = range(2 + random.below(7)).map((host) => ({ host, daemon: 3 * host + random.below(3) }));
  const parentOf = parentAt(2 + random.below(3));
  const deaths: number[] = [];
  /** Each lane keeps its order. A step that returns false is tried again later. */
  const lanes = new Map<string, { host: number; steps: (() => unknown)[] }>();
  const later = (host: number, lane: string, step: () => unknown) => {
    const key = `${host} ${lane}`;
    if (!lanes.has(key)) lanes.set(key, { host, steps: [] });
    lanes.get(key)!.steps.push(step);
  };
  let isFaulty = true;
  const nodes = hosts.map(({ host: self }) => {
    const applied: string[] = [];
    const log = new WorldLog({
      self,
      hosts,
      parentOf,
      defer: (run) => later(self, 'turn', run),
      send(to, message) {
        if (isFaulty && random.chance(0.1)) later(self, `loss ${to}`, () => log.resend(to));
        else
          for (const way of random.pick([['tree'], ['tree'], ['line'], ['tree', 'line']])!)
            later(to, `from ${self} by ${way}`, () => nodes[to].log.received(self, message));
      },
      woken() {},
      apply: (batch) => applied.push(...unpackNotices(batch).map(({ rank, key }) => `${rank}:${key}`)),
      applyLoss: (host) => applied.push(`${host}:lost`),
    });
    return { log, applied, appended: [] as string[], isStopped: false };
  });
  const step = () => {
    const ready = [...lanes.values()].filter(({ host, steps }) => steps.length > 0 && !nodes[host].isStopped);
    const steps = random.pick(ready)?.steps;
    if (steps && steps[0]() !== false) steps.shift();
    return steps !== undefined;
  };
  for (let count = 0; count < 400; count++) {
    // The top is the first living host, and its death is the hard case.
    const living = range(hosts.length).filter((host) => !deaths.includes(host));
    const host = random.pick(living)!;
    if (random.chance(0.1)) {
      nodes[host].appended.push(`${host}:${count}`);
      nodes[host].log.append(put(host, String(count)));
    } else if (living.length > 1 && random.chance(0.01)) {
      const victim = random.chance(0.5) ? living[0] : host;
      deaths.push(victim);
      nodes[victim].isStopped = random.chance(0.7);
      for (const other of living)
        if (other !== victim) later(other, 'log', () => nodes[other].log.hostLost(victim));
    }
    step();
  }
  isFaulty = false;
  for (let left = 100_000; step(); left--)
    if (left === 0) throw new Error(`seed ${seed} never comes to rest`);
  return { nodes, deaths };
}

test('through deaths, and messages that are lost, repeated or overtaken, the living apply one sequence, and the dead a start of it', () => {
  let takeovers = 0;
  for (const seed of range(Number(process.env.SEEDS ?? 400))) {
    const { nodes, deaths } = history(seed);
    const { applied: whole } = nodes.find((_, host) => !deaths.includes(host))!;
    if (deaths.includes(0)) takeovers++;
    for (const [host, { applied, appended }] of nodes.entries()) {
      const own = whole.filter((entry) => entry.startsWith(`${host}:`));
      const isDead = deaths.includes(host);
      expect({ seed, applied, own }).toEqual({
        seed,
        applied: isDead ? whole.slice(0, applied.length) : whole,
        own: isDead ? [...appended.slice(0, own.length - 1), `${host}:lost`] : appended,
      });
    }
  }
  expect(takeovers).toBeGreaterThan(200);
});

test.each([
  ['all the daemons but the root', range(1000, 1)],
  ['every third daemon', range(1000).map((at) => 3 * at + 2)],
])(
  '1,000 hosts of 64 ranks, on %s, wire up with no daemon handling over a constant times the data',
  (_, daemons) => {
    const [radix, slots] = [8, 64];
    const size = daemons.length * slots;
    const overlay = new Tree(daemons.at(-1)! + 1, radix, 0, () => true);
    const hosts = daemons.map((daemon, host) => ({ host, daemon }));
    const due = new Queue<() => void>();
    const sizes = new WeakMap<object, number>();
    /** By daemon, the bytes that it has sent, received or relayed. */
    const handled = new Map<number, number>();
    const applied = hosts.map(() => 0);
    // 64 million values do not fit in one process, so only the last host unpacks them.
    const exchange = new Exchange({ announce() {}, listen() {}, isLocal: () => false });
    const logs = hosts.map(
      ({ host: self, daemon }) =>
        new WorldLog({
          self,
          hosts,
          parentOf: parentAt(radix),
          defer: (run) => due.push(run),
          send(to, message) {
            const bytes = sizes.get(message) ?? pack(message).length;
            sizes.set(message, bytes);
            for (const hop of overlay.path(daemon, daemons[to]))
              handled.set(hop, (handled.get(hop) ?? 0) + bytes);
            due.push(() => logs[to].received(self, message));
          },
          woken() {},
          apply(batch) {
            applied[self] += batch.notices.length;
            if (self === hosts.length - 1) for (const notice of unpackNotices(batch)) exchange.heard(notice);
          },
          applyLoss() {},
        }),
    );
    for (const rank of range(size)) {
      const log = logs[Math.floor(rank / slots)];
      log.append(put(rank, 'address', Buffer.alloc(200, rank)));
      log.append({ type: 'fence', rank, name: 'pmix', members: [[0, size]], data: null });
    }
    while (due.length > 0) due.shift()!();

    expect(range(size).every((rank) => exchange.peek(rank, 'address')?.[0] === rank % 256)).toBe(true);
    expect(new Set(applied).size).toBe(1);
    // A broadcast down the overlay's tree costs a daemon `radix` copies, and a stand-in does that for two levels.
    expect(Math.max(...handled.values()) / applied[0]).toBeLessThan(2.1 * radix);
    expect(applied[0] / size).toBeLessThan(200 + 128);
  },
);
