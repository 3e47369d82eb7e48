// Turns the sketch of a job into the spec that a launcher would make for it.

import { bindRanks } from '../../../lib/jobs/placement/binding.ts';
import { place } from '../../../lib/jobs/placement/placement.ts';
import type { BindingPolicy, Layout } from '../../../lib/jobs/spec/placement.ts';
import { DEFAULT_POLICY, type Policy, ranksForGpus } from '../../../lib/jobs/spec/policy.ts';
import type { JobHost, JobSpec } from '../../../lib/jobs/spec/spec.ts';
import type { JobName } from '../observation.ts';
import { type JobSketch, SLOTS } from '../plan/plan.ts';
import type { RankOrder } from './rank.ts';

/** More restarts and retries than any plan can use up, so that a job which may restart has no excuse. */
export const BUDGET = 100;

export const CORES = Array.from({ length: SLOTS }, (_, id) => ({ id, core: id, socket: 0, numa: 0 }));

export const TO_A_CORE: BindingPolicy = {
  spreadOver: 'core',
  interleave: false,
  unit: 'core',
  width: 1,
  bindTo: 'core',
  overload: false,
};

export interface JobOrder {
  readonly job: JobName;
  readonly sketch: JobSketch;
  readonly timeoutMs: number;
  /** The words that run the rank's program. */
  readonly command: readonly string[];
}

export function graceMsOf(timeoutMs: number): number {
  return Math.round(timeoutMs / 10);
}

/** Well above the longest that a rank is silent by itself, and above a network's hiccups. 0 if the job has none. */
export function hangTimeoutMsOf({ watched, hangs, timeouts }: JobSketch, timeoutMs: number): number {
  return watched || hangs ? Math.ceil((2 + 2 * timeouts) * timeoutMs) : 0;
}

/** How many ranks of this job a host takes. */
export function slotsFor({ usesGpus }: JobSketch, gpus: number | undefined): number {
  return Math.min(SLOTS, ranksForGpus({ gpusPerRank: usesGpus ? 1 : 0 }, gpus));
}

export function specOf(order: JobOrder, hosts: readonly JobHost[], isShared: boolean): JobSpec {
  const { job, sketch, timeoutMs, command } = order;
  const layout = layoutOf(sketch, hosts);
  const room = hosts.reduce(
    (sum, { gpus }) => sum + (sketch.layout === 'ppr' ? 1 : slotsFor(sketch, gpus)),
    0,
  );
  const count = Math.min(sketch.size, room);
  const programs = [{ count, layout, pool: 0 }];
  const names = place(programs, { rankBy: 'slot', oversubscribe: false, maxRanks: count }).map(
    ({ host }) => host,
  );
  const countOn = (name: string, among = names): number => among.filter((each) => each === name).length;
  const used = hosts.filter(({ name }) => names.includes(name));
  const binding = sketch.bound ? TO_A_CORE : null;
  const ranks = names.map((name, rank) => ({
    host: used.findIndex((host) => host.name === name),
    program: 0,
    ...(binding && {
      cpus: bindRanks({ cpus: CORES }, binding, countOn(name))[countOn(name, names.slice(0, rank))]!,
    }),
  }));
  const rankOrder: RankOrder = { job, sketch, workMs: sketch.timeouts * timeoutMs };
  return {
    programs: [
      { argv: [...command, JSON.stringify(rankOrder)], env: [], directory: { kind: 'inherited', path: '/' } },
    ],
    hosts: used.map((host, index) => {
      if (sketch.work !== 'tasks') return host;
      const slotCpus = ranks.filter((rank) => rank.host === index).map(({ cpus = [] }) => cpus);
      return { ...host, slots: slotCpus.length, slotCpus };
    }),
    constraints: {
      perHost: [sketch.layout === 'ppr' ? { ranks: 1, per: 'host' } : null],
      binding,
      bindingIsOptional: false,
      pins: null,
      spares: [],
    },
    work:
      sketch.work === 'tasks'
        ? { kind: 'tasks', commands: Array(sketch.size).fill('task') }
        : { kind: 'ranks', ranks },
    ...(sketch.spawns && {
      universe: {
        size: hosts.length * SLOTS,
        hosts: hosts.map(({ name }) => ({ name, slots: SLOTS })),
        oversubscribe: false,
      },
    }),
    policy: policyOf(sketch, timeoutMs),
    output: {
      stdout: 'line',
      stderr: 'line',
      lineBuffered: false,
      ...(sketch.writesFiles && { files: { dir: '/out', merges: false, jobName: 'job' } }),
    },
    stdin: sketch.reads ? 'all' : 'none',
    preload: [],
    ...(isShared && {
      sharing: {
        waits: true,
        detached: sketch.detached ?? false,
        oversubscribe: false,
        hosts: hosts.map(({ name }) => name),
        takesNewHosts: true,
        placement: { programs, rankBy: 'slot', binding, bindingIsOptional: false },
      },
    }),
  };
}

function layoutOf(sketch: JobSketch, hosts: readonly JobHost[]): Layout {
  const { layout: kind } = sketch;
  const all = hosts.map(({ name, gpus }) => ({ name, slots: slotsFor(sketch, gpus), maxSlots: Infinity }));
  return kind === 'ppr' ? { kind, hosts: all.map((host) => ({ ...host, ranks: 1 })) } : { kind, hosts: all };
}

function policyOf(sketch: JobSketch, timeoutMs: number): Policy {
  const { onFailure, success, shrinks, regrows, usesGpus } = sketch;
  return {
    ...DEFAULT_POLICY,
    onFailure,
    success,
    graceMs: graceMsOf(timeoutMs),
    maxRestarts: BUDGET,
    retries: onFailure.startsWith('restart') ? BUDGET : 0,
    backoffMs: Math.round(timeoutMs / 100),
    hostWaitMs: 3 * timeoutMs,
    minRanks: shrinks ? 1 : null,
    regrow: regrows === true,
    hangTimeoutMs: hangTimeoutMsOf(sketch, timeoutMs),
    gpusPerRank: usesGpus ? 1 : 0,
  };
}
