// The job controller: a deterministic function from a state, an input and a time to effects. Every daemon
// applies the same inputs in the same order. A report may come twice, or long after its host was given up.

import { assert } from '../../errors.ts';
import { isSameDaemon } from '../daemon-id.ts';
import { STATUS } from '../events.ts';
import { advance } from './advance.ts';
import {
  attachClient,
  clientAbandoned,
  detachIfClient,
  findOrCreateJob,
  outputLost,
  refuseIfTooMuch,
} from './attachment.ts';
import { breakDown, describeBug, finishIfCleared, hostCleared, hostLostInBreakdown } from './breakdown.ts';
import { rankAsked, rankTold } from './dynamic/requests.ts';
import { acceptHostsForSpawns } from './dynamic/spawning.ts';
import { changed, type Effect, type Step, type Update, warnOnce } from './effects.ts';
import { end } from './ending.ts';
import { attemptDrained, attemptExited, attemptStarted, hostLost, hostPreempted } from './exits.ts';
import { progressReported } from './hangs.ts';
import type { Input, InputOf, JobInput } from './inputs.ts';
import { hostInspected } from './inspection.ts';
import { hostAt } from './job.ts';
import { jobsOf } from './job-index.ts';
import { forgoRegrowth } from './regrowth.ts';
import { answerRollCall } from './recovery.ts';
import { tasksGivenBack, taskTakenUp, topUpReserve } from './reserve.ts';
import { acceptOffer } from './search.ts';
import { drain, enlist, poolHostEnded } from './sharing/pool.ts';
import { serveQueue } from './sharing/queue.ts';
import { supplyHosts } from './sharing/supply.ts';
import type { ControllerState } from './state.ts';
import { daemonReported, endTakeoverIfKnown, rootFollowed, unknownUntilMs, viewChanged } from './takeover.ts';

export function apply(state: ControllerState, input: Input, nowMs: number): Effect[] {
  const effects: Effect[] = [];
  const jobs = jobsOf(state);
  const running = jobs.running.length;
  const update: Update = (job, change) => {
    assert(!job.over, 'a job that is over never changes');
    const step = { job, nowMs, effects };
    const earlierEffects = effects.length;
    try {
      assert(job.breakdown || nowMs >= job.submittedMs, "the controller's time never runs backwards");
      change(step);
      if (!job.breakdown) advance(state, step);
    } catch (error) {
      // What a step that failed had to say is as doubtful as the state that it left.
      effects.length = earlierEffects;
      effects.push({ type: 'bug', job, error });
      breakDown(step, describeBug(error));
    }
    if (job.breakdown) finishIfCleared(state, step, job.breakdown);
    jobs.refile(job);
  };
  dispatch(state, input, { nowMs, effects, update });
  // This is the most frequent input, and it frees no slot that another job could use.
  if (input.type === 'started') return effects;
  if (endTakeoverIfKnown(state)) for (const job of jobs.running) update(job, () => {});
  supplyHosts(state, update, input.type === 'enlist' || jobs.running.length < running);
  serveQueue(state, update, ['drain', 'preempted', 'daemon-lost'].includes(input.type));
  return effects;
}

function dispatch(
  state: ControllerState,
  input: Input,
  { nowMs, effects, update }: Omit<Step, 'job'> & { update: Update },
): void {
  const jobs = jobsOf(state);
  switch (input.type) {
    case 'attach': {
      const job = findOrCreateJob(state, input, nowMs);
      effects.push({ type: 'attached', token: input.token, client: input.client, job });
      if (job)
        update(job, (step) => {
          attachClient(step, input.client);
          refuseIfTooMuch(state, step);
        });
      break;
    }
    case 'tick':
      for (const job of jobs.dueAt(nowMs)) update(job, () => {});
      break;
    case 'preempted':
      poolHostEnded(state, input, 'preempted');
      for (const job of jobs.running) update(job, (step) => daemonEnded(step, input));
      break;
    case 'daemon-lost':
      daemonReported(state, input, nowMs);
      poolHostEnded(state, input, input.cause);
      for (const job of state.jobs.slice()) update(job, (step) => daemonEnded(step, input));
      // This comes second, since the loss itself may be what a job broke down on.
      for (const job of jobs.running) {
        const { breakdown } = job;
        if (breakdown) update(job, (step) => hostLostInBreakdown(step, breakdown, input));
      }
      break;
    case 'view':
      return viewChanged(state, input);
    case 'followed':
      return rootFollowed(state, input.epoch);
    case 'enlist':
      return enlist(state, input.host, input);
    case 'drain':
      return drain(state, input.daemons);
    case 'stop': {
      state.stopping = true;
      const ending = { reason: 'cancelled', status: STATUS.signalBase + 15, signal: input.signal } as const;
      for (const job of state.jobs.slice())
        update(job, (step) => end(step, { ...ending, message: 'the DVM was stopped' }));
      break;
    }
    default: {
      const job = jobs.withId(input.job);
      // A reserve is a way to start tasks, so none is handed out while nothing may start.
      if (!job || (input.type === 'reserve-wanted' && unknownUntilMs(state, job) > nowMs)) return;
      update(job, (step) => applyToJob(state, step, input));
    }
  }
}

function daemonEnded(step: Step, input: InputOf<'preempted' | 'daemon-lost'>): void {
  if (input.type === 'daemon-lost') detachIfClient(step, input);
  if (step.job.breakdown) return;
  for (const [index, host] of step.job.hosts.entries()) {
    if (!isSameDaemon(host, input)) continue;
    if (input.type === 'preempted') hostPreempted(step, index);
    else hostLost(step, index, input);
  }
}

function applyToJob(state: ControllerState, step: Step, input: JobInput): void {
  const { job, effects } = step;
  if (job.breakdown && input.type !== 'cleared' && input.type !== 'cancel') return;
  switch (input.type) {
    case 'broke-down':
      return breakDown(step, input.bug);
    case 'cleared':
      if (job.breakdown) hostCleared(job.breakdown, input.host);
      return;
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
      return taskTakenUp(step, input.task);
    case 'given-back':
      return tasksGivenBack(step, input.tasks);
    case 'prepared':
      if (job.rendezvous.state !== 'wanted' || input.round !== job.round) return;
      job.rendezvous.awaiting = job.rendezvous.awaiting.filter((host) => host !== input.host);
      job.rendezvous.endpoint ??= input.endpoint;
      return;
    case 'present':
      if (job.rollCall?.id !== input.rollCall) return;
      hostAt(job, input.host).aliveMs = job.rollCall.atMs;
      return answerRollCall(step, input.host);
    case 'progress':
      return progressReported(step, input);
    case 'overran':
      job.overruns.push({ rank: input.rank, attempt: input.attempt });
      return;
    case 'inspected':
      return hostInspected(step, input);
    case 'ask':
      return rankAsked(state, step, input);
    case 'tell':
      return rankTold(step, input);
    case 'warning':
      return warnOnce(step, input.topic, input.message);
    case 'offer':
      if (job.spec.sharing) job.choices = input.hosts.map(({ name }) => name);
      else if (job.dynamic?.wanted) acceptHostsForSpawns(step, input.hosts);
      else acceptOffer(step, input.hosts);
      return;
    case 'cancel':
      return end(step, {
        reason: 'cancelled',
        status: input.status,
        signal: input.signal,
        message: input.message,
      });
    case 'input-spent':
      return forgoRegrowth(step);
    case 'output-failed':
      return outputLost(step, input.message);
    case 'abandon':
      return clientAbandoned(step, input.session);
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
