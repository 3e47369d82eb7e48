import { apply } from '../../lib/jobs/controller/controller.ts';
import { initialState } from '../../lib/jobs/controller/state.ts';
import { stateSchema } from '../../lib/jobs/wire/snapshot.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import * as v from '../../lib/valibot.ts';
import { specOn } from './specs.ts';

export const cpusOf = (cores: number, sockets = 1) =>
  Array.from({ length: cores }, (_, id) => {
    const socket = Math.floor((id * sockets) / cores);
    return { id, core: id, socket, numa: socket };
  });

export const tasksOf = (count: number) =>
  ({ work: { kind: 'tasks', commands: Array(count).fill('') } }) as const;

/** The controller alone. Its hosts, which are named h1, h2 and so on, answer at once unless they are `silent`. */
export class DrivenController {
  state = initialState();
  readonly events: { id: number; type: string; [field: string]: unknown }[] = [];
  readonly silent = new Set<number>();
  /** Otherwise a job that breaks down fails the test. */
  expectsBugs = false;
  nowMs = 0;

  /** The size that the next specs are said to have. */
  specBytes = 0;

  /** With `slots` it is a DVM, which has daemon 0 without slots, and then a host for each number. */
  constructor(slots: number[] = []) {
    if (slots.length > 0) for (const [daemon, count] of [0, ...slots].entries()) this.enlist(daemon, count);
  }

  apply(input) {
    for (const effect of apply(this.state, input, this.nowMs)) {
      if (effect.type === 'bug' && !this.expectsBugs) throw effect.error;
      if (effect.type === 'event') this.events.push({ id: effect.job.id, ...effect.event });
    }
    const answer = this.#nextAnswer();
    if (answer) this.apply(answer);
  }

  enlist(daemon: number, slots: number, { name = `h${daemon}`, cpus = cpusOf(slots) } = {}) {
    this.apply({
      type: 'enlist',
      daemon,
      incarnation: 1,
      host: { name, slots, memoryBytes: 100, pid: 1, cpus },
    });
  }

  submit(spec) {
    const hosts = spec.hosts.map((host) => ({ ...host, incarnation: 1 }));
    const client = { daemon: 0, incarnation: 1 };
    this.apply({
      type: 'attach',
      token: `${this.state.nextJob}`,
      client,
      submit: { spec, specBytes: this.specBytes, hosts },
    });
  }

  /** Submits a detached job that takes `count` slots of the DVM. */
  share(count: number, policy = {}, { sharing = {}, placement = {}, ...rest } = {}) {
    const open = this.state.pool.filter(({ state, slots }) => state === 'up' && slots > 0);
    const hosts = open.map(({ name, slots }) => ({ name, slots, maxSlots: Infinity }));
    const programs = [{ count, pool: 0, layout: { kind: 'slot', hosts } }];
    this.submit({
      ...specOn([1], count, policy, rest),
      sharing: {
        waits: true,
        detached: true,
        oversubscribe: false,
        hosts: hosts.map(({ name }) => name),
        takesNewHosts: true,
        placement: { programs, rankBy: 'slot', binding: null, bindingIsOptional: false, ...placement },
        ...sharing,
      },
    });
  }

  offer(...hosts: object[]) {
    this.apply({ type: 'offer', job: 1, hosts: hosts.map((host) => ({ ...host, incarnation: 1 })) });
  }

  lose(daemon: number, deadAfterMs = 500) {
    this.apply({ type: 'daemon-lost', daemon, incarnation: 1, cause: 'silent', heir: null, deadAfterMs });
  }

  exit(job: number, rank: number, status = 0) {
    const { attempt } = this.job(job).ranks[rank]!;
    this.apply({ type: 'exited', job, rank, attempt, exit: { kind: 'exited', status }, drained: true });
  }

  tick(ms: number) {
    this.nowMs += ms;
    this.apply({ type: 'tick' });
  }

  /** Goes on from a snapshot, as a daemon that has just joined would. */
  reload() {
    const copy = decodePayload(encodePayload(this.state));
    v.parse(stateSchema, copy);
    this.state = copy;
  }

  job(id = 1) {
    return this.state.jobs.find((job) => job.id === id)!;
  }

  /** `rank@host` for each attempt of the job that runs, by rank. */
  running(id = 1) {
    const { ranks, hosts } = this.job(id);
    return ranks.flatMap(({ process, host }, rank) =>
      process === 'none' ? [] : `${rank}@${hosts[host]!.name}`,
    );
  }

  of(type: string) {
    return this.events.filter((event) => event.type === type);
  }

  #nextAnswer() {
    for (const { id: job, hosts, ranks, rendezvous, round, rollCall, breakdown } of this.state.jobs) {
      const answering = (list: number[] = []) => list.find((host) => !this.silent.has(hosts[host]!.daemon));
      if (breakdown) {
        const host = answering(breakdown.awaiting);
        if (host !== undefined) return { type: 'cleared', job, host };
        continue;
      }
      const preparing = answering(rendezvous.awaiting);
      if (preparing !== undefined)
        return { type: 'prepared', job, host: preparing, round, endpoint: { address: '', port: 1 } };
      const called = answering(rollCall?.awaiting);
      if (called !== undefined) return { type: 'present', job, host: called, rollCall: rollCall!.id };
      const rank = ranks.findIndex(
        ({ process, fate, host }) =>
          process === 'running' && fate !== 'open' && answering([host]) !== undefined,
      );
      const exit = { kind: 'stopped', status: 143 };
      if (rank >= 0) return { type: 'exited', job, rank, attempt: ranks[rank]!.attempt, exit, drained: true };
    }
    return undefined;
  }
}
