// Finding room for ranks that have none. The client chooses the hosts; the controller only asks and places.

import { isSameDaemon } from '../daemon-id.ts';
import { type Failure, type HostsWanted, STATUS } from '../events.ts';
import { counted } from '../text.ts';
import { changed, emit, type Step, wantFiles } from './effects.ts';
import { end } from './ending.ts';
import type { ResolvedHost } from './inputs.ts';
import { hostAt, newHost, rankOf, takesWork, unstarted } from './job.ts';
import { giveUp } from './recovery.ts';
import { hasSuspects } from './roll-call.ts';
import { Seating, setTaskSlots } from './seating.ts';
import type { Host, Job, Search } from './state.ts';

type UseOf = (host: Host) => { readonly slots: number; readonly memoryBytes: number };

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
  const seating = new Seating(job);
  if (job.search) takeOffered(job, job.search, seating);
  const { unplaced } = seating;
  const useOf: UseOf = (host) => seating.useOf(host);
  const memoryBytes = unplaced.reduce((most, rank) => Math.max(most, rankOf(job, rank).memoryBytes), 0);
  askForHosts(step, { slots: unplaced.length, memoryBytes, ranks: unplaced }, useOf);
  const stopping = unplaced.some((rank) => rankOf(job, rank).process !== 'none');
  if (!waitIsOver(step, unplaced.length > 0 && !stopping)) return;

  const { minRanks, success } = job.spec.policy;
  const size = minRanks === null ? 0 : seating.shrink();
  if (minRanks === null || size < minRanks || (typeof success === 'number' && success >= size)) {
    const pinned = job.spec.constraints?.pins
      ? ' (a rankfile or seq list lets ranks move only to --spares)'
      : '';
    const floor = minRanks === null ? '' : `, and the job cannot shrink to ${size}`;
    fail(step, `no host was found for ${counted(unplaced.length, 'rank')}${pinned}${floor}`);
  } else if (job.hosts.every(({ active }) => active.length === 0)) {
    seating.commit();
    shrinkTo(job, size);
    askForHosts(step, { slots: 0, memoryBytes: 0 }, useOf);
  }
}

function takeOffered(job: Job, search: Search, seating: Seating): void {
  const hosts = search.offered.map((index) => hostAt(job, index));
  // The first placement may have put more ranks on a machine than it has slots.
  seating.moveTo(hosts.map((host) => ({ host, slots: host.slots, homeSlots: Infinity })));
  seating.commit();
  for (const host of hosts) if (seating.refuses(host)) refuse(search, host);
}

/** Forgetting the request makes the search repeat it, with this host among those that are refused. */
export function refuse(search: Search, { name }: Host): void {
  if (search.refused.includes(name)) return;
  search.refused.push(name);
  search.slots = -1;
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
  const need = { slots: Math.max(0, missing), memoryBytes: policy.memoryBytes };
  askForHosts(step, need, ({ slots }) => ({ slots, memoryBytes: 0 }));
  const stuck = living.length === 0 && left > 0;
  if (job.search ? waitIsOver(step, stuck) : stuck)
    fail(step, `no host is left for ${counted(left, 'task')}`);
}

/** Tells the client how many slots the job lacks, unless it has been told just that already. */
export function askForHosts(step: Step, need: Omit<HostsWanted, 'used'>, useOf: UseOf): void {
  const { job } = step;
  const { slots, regrows = false, refused: shunned = [] } = need;
  const last = job.search ?? {
    slots: 0,
    untilMs: null,
    offered: [],
    refused: [],
    regrows: false,
    shunned: [],
  };
  job.search = slots === 0 ? null : { ...last, slots, regrows, shunned };
  if (slots === last.slots && regrows === last.regrows && shunned.join() === last.shunned.join()) return;
  const used = job.hosts
    .filter((host) => takesWork(job, host))
    .map((host) => ({ host: host.name, slots: useOf(host).slots, memoryBytes: useOf(host).memoryBytes }));
  emit(step, { type: 'hosts-wanted', ...need, used, refused: job.search?.refused.concat(shunned) });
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

function shrinkTo(job: Job, size: number): void {
  job.size = size;
  job.tally.entered = size;
  const dropped = job.ranks.splice(size);
  if (job.spec.policy.regrow) job.dropped = [...dropped, ...job.dropped];
  job.waiting = [...job.ranks.keys()];
  job.rendezvous = { state: 'none' };
}

export function acceptOffer(step: Step, offer: readonly ResolvedHost[]): void {
  const { job } = step;
  const { search } = job;
  if (!search || job.ending) return;
  const known = job.hosts.length;
  search.offered = offer.flatMap((offered) => {
    const index = job.hosts.findIndex((other) => isSameDaemon(other, offered));
    if (index >= 0) return index;
    const host = newHost(offered);
    if (job.spec.work.kind === 'ranks') return job.hosts.push(host) - 1;
    setTaskSlots(job, host, offered.slots);
    if (host.slots > 0) return job.hosts.push(host) - 1;
    refuse(search, host);
    return [];
  });
  if (job.hosts.length > known) wantFiles(step);
  changed(step);
}
