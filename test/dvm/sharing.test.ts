import fc from 'fast-check';
import { expect, test } from 'vitest';
import { apply } from '../../lib/jobs/controller/controller.ts';
import { usageOf } from '../../lib/jobs/controller/sharing/usage.ts';
import { initialState } from '../../lib/jobs/controller/state.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { specOn } from '../jobs/specs.ts';

const SLOTS = 2;
const DAEMONS = [1, 2, 3];
const CPUS = [0, 1].map((id) => ({ id, core: id, socket: 0, numa: 0 }));

/** The controller of a DVM, with hosts that do at once what they are asked. */
class Pool {
  state = initialState();
  readonly events: { id: number; type: string; [field: string]: unknown }[] = [];
  readonly incarnations = new Map<number, number>();
  nowMs = 0;

  constructor() {
    for (const daemon of DAEMONS) this.enlist(daemon);
  }

  apply(input) {
    for (const effect of apply(this.state, input, this.nowMs)) {
      if (effect.type === 'bug') throw effect.error;
      if (effect.type === 'event') this.events.push({ id: effect.job.id, ...effect.event });
    }
  }

  enlist(daemon: number) {
    const incarnation = (this.incarnations.get(daemon) ?? 0) + 1;
    this.incarnations.set(daemon, incarnation);
    const host = { name: `h${daemon}`, slots: SLOTS, memoryBytes: 100, pid: 1, cpus: CPUS };
    this.apply({ type: 'enlist', daemon, incarnation, host });
  }

  lose(daemon: number) {
    const incarnation = this.incarnations.get(daemon);
    this.apply({ type: 'daemon-lost', daemon, incarnation, cause: 'gone', heir: null, deadAfterMs: 0 });
  }

  submit(count: number, policy = {}, { binding = null as unknown, tasks = 0 } = {}) {
    const hosts = DAEMONS.map((daemon) => ({ name: `h${daemon}`, slots: SLOTS, maxSlots: Infinity }));
    const programs = [{ count, pool: 0, layout: { kind: 'slot', hosts } }];
    const placement = { programs, rankBy: 'slot', binding, bindingIsOptional: false };
    const sharing = {
      waits: true,
      detached: true,
      oversubscribe: false,
      hosts: [],
      takesNewHosts: false,
      placement,
    };
    const work = tasks > 0 ? { work: { kind: 'tasks', commands: Array(tasks).fill('') } } : {};
    const spec = specOn([1], count, policy, {
      ...work,
      sharing: { ...sharing, hosts: hosts.map(({ name }) => name) },
    });
    const client = { daemon: 0, incarnation: 1 };
    this.apply({
      type: 'attach',
      token: `${this.state.nextJob}`,
      client,
      submit: { spec, specBytes: 0, hosts: [] },
    });
    this.answer();
  }

  answer() {
    for (const { id: job, rendezvous, round, rollCall } of this.state.jobs) {
      const endpoint = { address: '', port: 1 };
      for (const host of rendezvous.awaiting ?? [])
        this.apply({ type: 'prepared', job, host, round, endpoint });
      for (const host of rollCall?.awaiting ?? [])
        this.apply({ type: 'present', job, host, rollCall: rollCall!.id });
    }
  }

  get running() {
    return this.state.jobs.flatMap((job) =>
      job.hosts.flatMap(({ daemon, active }) =>
        active.map((rank) => ({ job: job.id, daemon, rank, attempt: job.ranks[rank]!.attempt })),
      ),
    );
  }

  exit(index: number, status = 0) {
    const attempt = this.running[index % this.running.length];
    if (attempt) this.apply({ type: 'exited', ...attempt, exit: { kind: 'exited', status }, drained: true });
  }

  tick(ms: number) {
    this.nowMs += ms;
    this.apply({ type: 'tick' });
  }

  loseOrEnlist(daemon: number) {
    const isUp = this.state.pool.some((host) => host.daemon === daemon && host.state !== 'down');
    return isUp ? this.lose(daemon) : this.enlist(daemon);
  }

  handToNewcomer() {
    this.state = decodePayload(encodePayload(this.state));
  }

  of(type: string) {
    return this.events.filter((event) => event.type === type);
  }
}

const policy = fc.record({
  onFailure: fc.constantFrom('abort', 'continue', 'restart', 'restart-all'),
  retries: fc.nat(2),
});
const someDaemon = fc.constantFrom(...DAEMONS);
const call = (method: string, ...args) => fc.tuple(fc.constant(method), ...args);

/** A method of Pool, and its arguments. */
const step = fc.oneof(
  call('submit', fc.integer({ min: 1, max: 7 }), policy),
  call(
    'submit',
    fc.integer({ min: 1, max: 4 }),
    fc.constant({ onFailure: 'restart', retries: 1 }),
    fc.record({ tasks: fc.integer({ min: 4, max: 9 }) }),
  ),
  { weight: 4, arbitrary: call('exit', fc.nat(9), fc.constantFrom(0, 0, 1)) },
  call(
    'apply',
    fc.nat(9).map((job) => ({ type: 'cancel', job, status: 143, signal: 'SIGTERM' })),
  ),
  call(
    'apply',
    someDaemon.map((daemon) => ({ type: 'drain', daemons: [daemon], preempts: false })),
  ),
  call('loseOrEnlist', someDaemon),
  call('tick', fc.nat(2000)),
  call('handToNewcomer'),
);

test('whatever happens, no host runs more ranks than its slots, jobs start in order, and all end', () => {
  const holds = (steps) => {
    const pool = new Pool();
    const settle = () => {
      pool.answer();
      const { running } = pool;
      const full = DAEMONS.find((daemon) => running.filter((rank) => rank.daemon === daemon).length > SLOTS);
      if (full) throw new Error(`h${full} runs too many: ${JSON.stringify(running)}`);
    };
    for (const [method, ...args] of steps) {
      pool[method](...args);
      settle();
    }
    for (let round = 0; pool.state.jobs.length > 0 && round < 1000; round++) {
      // As its daemon would, a host that is drained leaves.
      for (const { daemon, state } of pool.state.pool) if (state === 'draining') pool.lose(daemon);
      pool.exit(0);
      pool.tick(5000);
      settle();
    }
    const started = pool.of('job-start').map(({ id }) => id);
    expect(started).toEqual(started.toSorted((a, b) => a - b));
    expect(pool.of('job-end')).toHaveLength(pool.state.nextJob - 1);
  };

  fc.assert(fc.property(fc.array(step, { maxLength: 60, size: 'max' }), holds), { seed: 8, numRuns: 500 });
});

test('jobs that share a host are bound to different cores', () => {
  const pool = new Pool();
  const binding = {
    spreadOver: 'host',
    interleave: false,
    bindTo: 'core',
    unit: 'core',
    width: 1,
    overload: false,
  };
  pool.submit(1, {}, { binding });
  pool.submit(1, {}, { binding });
  expect(pool.of('map').map(({ ranks }) => ranks)).toMatchObject(
    [0, 1].map((cpu) => [{ host: 'h1', cpus: [cpu] }]),
  );
});

test("jobs share a host's memory as they share its slots", () => {
  const pool = new Pool();
  pool.submit(3, { memoryBytes: 60 });
  pool.submit(1, { memoryBytes: 60 });
  expect(pool.running.map(({ daemon }) => daemon)).toEqual([1, 2, 3]);
  pool.exit(1);
  pool.answer();
  expect(pool.running).toContainEqual(expect.objectContaining({ job: 2, daemon: 2 }));
});

test('a drained host stays in use until it has given its reserve back, which then runs elsewhere', () => {
  const pool = new Pool();
  pool.submit(4, { onFailure: 'restart' }, { tasks: 20 });
  pool.apply({ type: 'reserve-wanted', job: 1, host: 0, upTo: 3 });
  const tasks = [...pool.state.jobs[0]!.hosts[0]!.reserve];
  pool.apply({ type: 'drain', daemons: [1], preempts: false });
  while (pool.running[0]?.daemon === 1) pool.exit(0);
  expect([tasks.length, usageOf(pool.state.jobs).has(1)]).toEqual([3, true]);

  pool.apply({ type: 'given-back', job: 1, tasks });
  expect(usageOf(pool.state.jobs).has(1)).toBe(false);
  while (pool.running.length > 0) pool.exit(0);
  expect(pool.of('job-end')).toMatchObject([{ status: 0, succeeded: 20, attempts: 1 }]);
});
