// The job controller: a deterministic function from a state, an input and a time to effects.

import { type DaemonId, isSameDaemon } from '../daemon-id.ts';
import { STATUS } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { end, finishIfOver } from './ending.ts';
import { attemptDrained, attemptExited, attemptStarted, hostLost, hostPreempted } from './exits.ts';
import { changed, type Effect, emit, type Input, type JobInput, type Step, type Update } from './inputs.ts';
import { answerRollCall } from './recovery.ts';
import { givenBack, takenUp, topUpReserve } from './reserve.ts';
import { acceptOffer, searchForHosts } from './search.ts';
import { drain, enlist, poolHostEnded } from './sharing/pool.ts';
import { serveQueue } from './sharing/queue.ts';
import { supplyHosts } from './sharing/supply.ts';
import { startWaiting } from './start.ts';
import { type ControllerState, type Job, newHost, newRank, pending, rankOf } from './state.ts';

type Attach = Extract<Input, { type: 'attach' }>;

export function apply(state: ControllerState, input: Input, nowMs: number): Effect[] {
  const effects: Effect[] = [];
  const update: Update = (job, change) => {
    const step = { job, nowMs, effects };
    change(step);
    advance(state, step);
  };
  dispatch(state, input, { nowMs, effects, update });
  // A start frees nothing, and is the most frequent of inputs.
  if (input.type === 'started') return effects;
  supplyHosts(state, update);
  serveQueue(state, update, ['drain', 'preempted', 'daemon-lost'].includes(input.type));
  return effects;
}

function dispatch(
  state: ControllerState,
  input: Input,
  { nowMs, effects, update }: Omit<Step, 'job'> & { update: Update },
): void {
  switch (input.type) {
    case 'attach': {
      const job = findOrCreate(state, input, nowMs);
      effects.push({ type: 'attached', token: input.token, client: input.client, job });
      if (job) update(job, (step) => attach(step, input.client));
      break;
    }
    case 'tick':
      for (const job of state.jobs) if (job.wakeMs !== null && job.wakeMs <= nowMs) update(job, () => {});
      break;
    case 'preempted':
    case 'daemon-lost':
      poolHostEnded(state, input, input.type === 'preempted' ? 'preempted' : input.cause);
      for (const job of state.jobs) update(job, (step) => daemonEnded(step, input));
      break;
    case 'enlist':
      return enlist(state, input.host, input);
    case 'drain':
      return drain(state, input.daemons);
    case 'stop': {
      state.stopping = true;
      const ending = { reason: 'cancelled', status: STATUS.signalBase + 15, signal: input.signal } as const;
      for (const job of state.jobs)
        update(job, (step) => end(step, { ...ending, message: 'the DVM was stopped' }));
      break;
    }
    default: {
      const job = state.jobs.find(({ id }) => id === input.job);
      if (job) update(job, (step) => applyToJob(step, input));
    }
  }
}

/** When a `tick` is next due. */
export function nextTickMs(state: ControllerState): number {
  return state.jobs.reduce((soonest, job) => Math.min(soonest, job.wakeMs ?? Infinity), Infinity);
}

/** The daemons whose death the controller must hear of. */
export function daemonsInUse(state: ControllerState): DaemonId[] {
  const lives = new Map<string, DaemonId>();
  for (const { hosts, client } of state.jobs) {
    const living = hosts.filter((host) => host.state !== 'down');
    for (const { daemon, incarnation } of client.state === 'attached' ? [...living, client] : living) {
      lives.set(`${daemon}.${incarnation}`, { daemon, incarnation });
    }
  }
  for (const { daemon, incarnation, state: health } of state.pool) {
    if (health !== 'down') lives.set(`${daemon}.${incarnation}`, { daemon, incarnation });
  }
  return [...lives.values()];
}

function findOrCreate(state: ControllerState, { token, submit }: Attach, nowMs: number): Job | null {
  const known = state.jobs.find((job) => job.token === token);
  if (known) return known;
  if (!submit || state.ended.some((job) => job.token === token)) return null;
  const job = newJob(state.nextJob++, token, submit, nowMs);
  state.jobs.push(job);
  return job;
}

function newJob(id: number, token: string, submit: NonNullable<Attach['submit']>, nowMs: number): Job {
  const { work, sharing } = submit.spec;
  const job: Job = {
    id,
    token,
    spec: submit.spec,
    submittedMs: nowMs,
    client: { state: 'away', session: 0, untilMs: nowMs },
    queue: sharing ? 'new' : null,
    choices: [],
    hosts: sharing ? [] : submit.hosts.map(newHost),
    size: work.kind === 'ranks' ? work.ranks.length : work.commands.length,
    skipped: work.kind === 'ranks' ? 0 : work.commands.filter((command) => command === null).length,
    ranks: [],
    waiting: [],
    notBeforeMs: 0,
    recovering: false,
    round: 0,
    rendezvous: { state: 'none' },
    endpoint: null,
    rollCall: null,
    rollCalls: 0,
    search: null,
    suspended: false,
    ending: null,
    over: false,
    wakeMs: null,
    tally: {
      cause: null,
      pending: null,
      failures: [],
      failureCount: 0,
      entered: work.kind === 'ranks' ? work.ranks.length : 0,
      succeeded: 0,
      attempts: 0,
      restarts: 0,
      retries: 0,
      hostsLost: 0,
      preemptibleLost: 0,
      warned: [],
    },
  };
  if (work.kind === 'ranks' && !sharing) {
    job.ranks = work.ranks.map(({ host, program, cpus }) => newRank(job, host, program, cpus ?? []));
    job.waiting = [...job.ranks.keys()];
  }
  return job;
}

function attach(step: Step, { daemon, incarnation }: DaemonId): void {
  const { job } = step;
  if (job.client.session === 0 && !job.queue)
    emit(step, { type: 'job-start', job: job.id, size: job.size - job.skipped });
  job.client = { state: 'attached', session: job.client.session + 1, daemon, incarnation };
  // The new client is asked afresh for whatever the old one still owed.
  if (job.search) job.search.slots = 0;
  job.suspended = false;
  if (job.spec.preload.length > 0 && !job.queue) step.effects.push({ type: 'files-wanted', job });
  changed(step);
}

function daemonEnded(step: Step, input: Extract<Input, { type: 'preempted' | 'daemon-lost' }>): void {
  const { job } = step;
  for (const [index, host] of job.hosts.entries()) {
    if (!isSameDaemon(host, input)) continue;
    if (input.type === 'preempted') hostPreempted(step, index);
    else hostLost(step, index, input);
  }
  if (input.type === 'daemon-lost' && job.client.state === 'attached' && isSameDaemon(job.client, input)) {
    job.client = {
      state: 'away',
      session: job.client.session,
      untilMs: step.nowMs + JOB_LIMITS.clientWaitMs,
    };
    job.suspended = false;
    changed(step);
  }
}

function applyToJob(step: Step, input: JobInput): void {
  const { job, effects } = step;
  switch (input.type) {
    case 'started':
      return attemptStarted(step, input, input.pid);
    case 'exited':
      attemptExited(step, input, input.exit);
      if (input.drained) attemptDrained(step, input);
      return;
    case 'drained':
      return attemptDrained(step, input);
    case 'reserve-wanted':
      return topUpReserve(step, input.host, input.upTo);
    case 'taken-up':
      return takenUp(step, input.task);
    case 'given-back':
      return givenBack(step, input.tasks);
    case 'prepared':
      if (job.rendezvous.state !== 'wanted' || input.round !== job.round) return;
      job.rendezvous.awaiting = job.rendezvous.awaiting.filter((host) => host !== input.host);
      job.rendezvous.endpoint ??= input.endpoint;
      return;
    case 'present':
      if (job.rollCall?.id === input.rollCall) answerRollCall(step, input.host);
      return;
    case 'bulletin':
      effects.push({ type: 'bulletin', job, world: input.world, body: input.body });
      return;
    case 'warning':
      if (job.tally.warned.includes(input.topic)) return;
      job.tally.warned.push(input.topic);
      return emit(step, { type: 'warning', message: input.message });
    case 'offer':
      if (job.spec.sharing) job.choices = input.hosts.map(({ name }) => name);
      else acceptOffer(step, input.hosts);
      return;
    case 'cancel':
      return end(step, {
        reason: 'cancelled',
        status: input.status,
        signal: input.signal,
        message: input.message,
      });
    case 'suspend':
      job.suspended = input.suspended && !job.ending;
      return changed(step);
    case 'signal':
      effects.push({ type: 'signal', job, name: input.name, rank: input.rank });
      return;
    case 'crash':
      effects.push({ type: 'crash', daemon: input.daemon });
      return;
  }
}

/** Does all that the job's state and the time allow. */
function advance(state: ControllerState, step: Step): void {
  const { job, nowMs } = step;
  const { timeoutMs } = job.spec.policy;
  const limitMs = timeoutMs > 0 ? job.submittedMs + timeoutMs : Infinity;
  if (nowMs >= limitMs && !job.ending && hasWorkLeft(job)) {
    end(step, { reason: 'timed-out', status: STATUS.timeout, signal: 'SIGTERM' });
  }
  const clientMs = job.client.state === 'away' && !job.spec.sharing?.detached ? job.client.untilMs : Infinity;
  if (nowMs >= clientMs) end(step, { reason: 'cancelled', status: STATUS.lost, signal: 'SIGKILL' });

  if (!job.ending && !job.queue) searchForHosts(step);
  if (!job.ending && !job.queue) startWaiting(step);
  if (!job.queue && finishIfOver(state, step)) return;

  const times = [limitMs, clientMs, job.notBeforeMs, job.search?.untilMs ?? Infinity];
  if (job.spec.work.kind === 'tasks')
    for (const task of job.waiting) times.push(rankOf(job, task).notBeforeMs);
  const wakeMs = times.reduce((a, b) => (b > nowMs && b < a ? b : a), Infinity);
  job.wakeMs = wakeMs === Infinity ? null : wakeMs;
}

/** Ranks that only wait for a slow reader have met the time limit. */
function hasWorkLeft(job: Job): boolean {
  return (
    job.queue !== null ||
    pending(job) > 0 ||
    job.hosts.some(({ active }) => active.some((rank) => job.ranks[rank]?.process === 'running'))
  );
}
