// Finding room for ranks that have none. The client chooses the hosts; the controller only asks and places.

import { isSameDaemon } from '../daemon-id.ts';
import { type Failure, type HostsWanted, STATUS } from '../events.ts';
import { counted } from '../text.ts';
import { changed, emit, type Step, wantFiles } from './effects.ts';
import { end } from './ending.ts';
import type { ResolvedHost } from './inputs.ts';
import { hostAt, hostOf, newHost, rankOf, takesWork, unstarted } from './job.ts';
import { giveUp } from './recovery.ts';
import { hasSuspects } from './roll-call.ts';
import type { Host, Job } from './state.ts';

interface Use {
  slots: number;
  memoryBytes: number;
}

/** What is taken on each host, and which waiting ranks have no room. */
interface Survey {
  readonly uses: Use[];
  readonly unplaced: number[];
}

export function searchForHosts(step: Step): void {
  const { job } = step;
  if (job.tally.hostsLost === 0 && job.tally.retries === 0) return;
  if (job.spec.work.kind === 'tasks') searchForTasks(step);
  else searchForRanks(step);
}

function searchForRanks(step: Step): void {
  const { job } = step;
  // Until the roll call ends it is not known whether there will be a restart.
  if (job.waiting.length === 0 || hasSuspects(job)) return;
  if (job.search) moveToOffered(job, job.search.offered);
  const { uses, unplaced } = survey(job);
  const memoryBytes = unplaced.reduce((most, rank) => Math.max(most, rankOf(job, rank).memoryBytes), 0);
  askForHosts(step, unplaced.length, memoryBytes, uses);
  const stopping = unplaced.some((rank) => rankOf(job, rank).process !== 'none');
  if (!waitIsOver(step, unplaced.length > 0 && !stopping)) return;

  const { minRanks, success } = job.spec.policy;
  const size = job.size - unplaced.length;
  if (minRanks === null || size < minRanks || (typeof success === 'number' && success >= size)) {
    const floor = minRanks === null ? '' : `, and the job cannot shrink to ${size}`;
    fail(step, `no host was found for ${counted(unplaced.length, 'rank')}${floor}`);
  } else if (job.hosts.every(({ active }) => active.length === 0)) {
    shrink(job, unplaced);
    askForHosts(step, 0, 0, uses);
  }
}

/** A task list asks for the slots that it has lost, and meanwhile goes on with those that it has. */
function searchForTasks(step: Step): void {
  const { job } = step;
  const { policy, hosts } = job.spec;
  const living = job.hosts.filter((host) => takesWork(job, host));
  const slotsOf = (list: readonly { slots: number }[]): number => list.reduce((sum, h) => sum + h.slots, 0);
  const left = job.waiting.length + unstarted(job);
  const mostBytes = living.reduce((most, host) => Math.max(most, host.memoryBytes ?? Infinity), 0);
  if (living.length > 0) {
    for (const task of job.waiting.filter((waiting) => rankOf(job, waiting).memoryBytes > mostBytes)) {
      giveUp(step, { ...pendingFailure(step), ranks: [task] }, 'no host has enough memory for a retry');
    }
  }
  const missing = policy.onFailure === 'restart' ? Math.min(left, slotsOf(hosts) - slotsOf(living)) : 0;
  const uses = job.hosts.map(({ slots }) => ({ slots, memoryBytes: 0 }));
  askForHosts(step, Math.max(0, missing), policy.memoryBytes, uses);
  const stuck = living.length === 0 && left > 0;
  if (job.search ? waitIsOver(step, stuck) : stuck)
    fail(step, `no host is left for ${counted(left, 'task')}`);
}

function survey(job: Job): Survey {
  const uses = job.hosts.map(() => ({ slots: 0, memoryBytes: 0 }));
  const unplaced: number[] = [];
  // Running ranks hold their memory, so they are counted first.
  for (const fate of ['open', 'waiting']) {
    for (const [number, rank] of job.ranks.entries()) {
      if (rank.fate !== fate) continue;
      const host = hostAt(job, rank.host);
      const grown = fate === 'waiting' && job.spec.policy.memoryFactor > 1;
      const use = uses[rank.host];
      if (use && takesWork(job, host) && (!grown || hasMemory(host, use, rank.memoryBytes))) {
        take(use, rank.memoryBytes);
      } else if (fate === 'waiting') unplaced.push(number);
    }
  }
  return { uses, unplaced };
}

function hasMemory(host: Host, use: Use, memoryBytes: number): boolean {
  return use.memoryBytes + memoryBytes <= (host.memoryBytes ?? Infinity);
}

function take(use: Use, memoryBytes: number): void {
  use.slots++;
  use.memoryBytes += memoryBytes;
}

/** Tells the client how many slots the job lacks, unless it has been told that number already. */
function askForHosts(step: Step, slots: number, memoryBytes: number, uses: readonly Use[]): void {
  const { job } = step;
  const asked = job.search?.slots ?? 0;
  job.search = slots === 0 ? null : { untilMs: null, offered: [], ...job.search, slots };
  if (slots === asked) return;
  const used: HostsWanted['used'] = uses.flatMap((use, index) => {
    const host = hostAt(job, index);
    return takesWork(job, host) ? [{ host: host.name, ...use }] : [];
  });
  emit(step, { type: 'hosts-wanted', slots, memoryBytes, used });
  changed(step);
}

/** The wait for hosts runs only while the job is `stuck`, and begins anew each time that it is. */
function waitIsOver({ job, nowMs }: Step, stuck: boolean): boolean {
  if (!job.search) return false;
  job.search.untilMs = stuck ? (job.search.untilMs ?? nowMs + job.spec.policy.hostWaitMs) : null;
  return job.search.untilMs !== null && nowMs >= job.search.untilMs;
}

/** A task list can lose its last host between two tasks, and then no attempt has failed. */
function pendingFailure({ job, nowMs }: Step): Failure {
  const host = job.hosts.at(-1)?.name ?? '';
  const exit = { kind: 'lost', status: STATUS.lost } as const;
  return (
    job.tally.pending ?? { exit, host, ranks: [], attempt: 1, atMs: Math.round(nowMs - job.submittedMs) }
  );
}

function fail(step: Step, why: string): void {
  giveUp(step, pendingFailure(step), why);
  end(step);
}

/**
 * Ranks are numbered without gaps, so the highest are dropped, and lower ones that have no host take their
 * places.
 */
function shrink(job: Job, unplaced: readonly number[]): void {
  const lacking = new Set(unplaced);
  job.size -= unplaced.length;
  job.tally.entered = job.size;
  const places = job.ranks.splice(job.size).filter((_, index) => !lacking.has(job.size + index));
  for (const [index, place] of places.entries()) {
    const rank = rankOf(job, unplaced[index] ?? -1);
    rank.host = place.host;
    rank.cpus = place.cpus;
  }
  job.waiting = [...job.ranks.keys()];
  job.rendezvous = { state: 'none' };
}

export function acceptOffer(step: Step, offer: readonly ResolvedHost[]): void {
  const { job } = step;
  if (!job.search || job.ending) return;
  const known = job.hosts.length;
  const offered = offer.map((host) => {
    const index = job.hosts.findIndex((other) => isSameDaemon(other, host));
    return index >= 0 ? index : job.hosts.push(newHost(host)) - 1;
  });
  if (job.hosts.length > known) wantFiles(step);
  job.search.offered = offered;
  changed(step);
}

function moveToOffered(job: Job, offered: readonly number[]): void {
  const { uses, unplaced } = survey(job);
  const moveIf = (number: number, suits: (host: Host, use: Use) => boolean): boolean => {
    const rank = rankOf(job, number);
    for (const index of offered) {
      const [host, use] = [hostAt(job, index), uses[index]];
      if (!use || !takesWork(job, host) || !hasMemory(host, use, rank.memoryBytes) || !suits(host, use))
        continue;
      // A binding names the CPUs of the machine that it was made for.
      if (host.name !== hostOf(job, number).name) rank.cpus = [];
      if (number === 0) job.rendezvous = { state: 'none' };
      rank.host = index;
      take(use, rank.memoryBytes);
      return true;
    }
    return false;
  };
  // A rank that is still stopping belongs to its old host until it has stopped.
  const movable = unplaced.filter((number) => rankOf(job, number).process === 'none');
  // A rank goes back to its own machine if that has a new daemon, and only otherwise to another.
  const moving = movable.filter(
    (number) =>
      !moveIf(
        number,
        (host, use) =>
          host.name === hostOf(job, number).name && (use.slots < host.slots || !job.spec.sharing),
      ),
  );
  for (const number of moving) moveIf(number, (host, use) => use.slots < host.slots);
}
