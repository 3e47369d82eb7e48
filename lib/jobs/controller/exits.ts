// What becomes of an attempt: it starts, and then it exits or its host goes.

import { assert } from '../../errors.ts';
import { type AttemptId, type Exit, type Failure, isClean, type LossCause, STATUS } from '../events.ts';
import { withdrawSpawnsOf } from './dynamic/spawning.ts';
import { isWithdrawn } from './dynamic/worlds.ts';
import { changed, emit, type Step } from './effects.ts';
import { dropWaiting, end, isSuccess } from './ending.ts';
import { noteException } from './first-exceptions.ts';
import type { InputOf } from './inputs.ts';
import { hostAt, hostOf, isIdle, rankOf } from './job.ts';
import { answerRollCall, giveUp, programFailed, ranksLost } from './recovery.ts';
import { reserveLost } from './reserve.ts';
import { hasSuspects } from './roll-call.ts';
import type { Host, Job, Rank } from './state.ts';

const HOW_LOST: Record<LossCause, string> = {
  gone: 'its daemon is gone',
  silent: 'it went silent',
  preempted: 'it was preempted',
};

const OUTPUT_DROPPED: Exit = {
  kind: 'lost',
  status: STATUS.lost,
  detail: 'its output had no client to take it',
};

/** Reports of an old attempt, or of one that was given up with its host, never count. */
function currentAttempt(job: Job, id: AttemptId): Rank | undefined {
  const rank = job.ranks[id.rank];
  return rank?.attempt === id.attempt && rank.process !== 'none' ? rank : undefined;
}

export function attemptStarted(step: Step, { rank, attempt }: AttemptId, pid: number): void {
  const current = currentAttempt(step.job, { rank, attempt });
  if (!current || current.announced === attempt) return;
  current.announced = attempt;
  emit(step, { type: 'rank-start', rank, attempt, host: hostOf(step.job, rank).name, pid });
}

function emitExit(step: Step, rank: number, exit: Exit): void {
  const { attempt } = rankOf(step.job, rank);
  emit(step, { type: 'rank-exit', rank, attempt, host: hostOf(step.job, rank).name, ...exit });
}

export function failureOf({ job, nowMs }: Step, host: Host, ranks: readonly number[], exit: Exit): Failure {
  const attempt = ranks.reduce((highest, rank) => Math.max(highest, rankOf(job, rank).attempt), 1);
  return { exit, host: host.name, ranks, attempt, atMs: Math.round(nowMs - job.submittedMs) };
}

export function attemptExited(step: Step, id: AttemptId, told: Exit): void {
  const { job } = step;
  const rank = currentAttempt(job, id);
  if (rank?.process !== 'running') return;
  // Its host knows only that it was to stop it.
  const isCondemned = told.kind === 'stopped' && rank.condemned?.attempt === id.attempt;
  const exit = isCondemned ? { ...told, ...rank.condemned?.exit } : told;
  assert(hostOf(job, id.rank).state !== 'down', 'nothing runs on a host that is down');
  rank.process = 'draining';
  rank.exit = exit;
  if (isClean(exit)) return;
  emitExit(step, id.rank, exit);
  if (exit.exception) noteException(job, id, exit.exception);
  if (rank.announced < rank.attempt || exit.kind === 'lost')
    withdrawSpawnsOf(
      step,
      [id.rank],
      `${hostOf(job, id.rank).name}: ${exit.detail ?? 'a rank did not start'}`,
    );
  if (rank.fate !== 'open') return;
  changed(step);
  const failure = failureOf(step, hostOf(job, id.rank), [id.rank], exit);
  if (exit.kind === 'lost') ranksLost(step, failure, null);
  else programFailed(step, failure);
}

/** An exit 0 counts only now, once the client has all that the attempt wrote. */
export function attemptDrained(step: Step, id: AttemptId): void {
  const { job } = step;
  const rank = currentAttempt(job, id);
  if (rank?.process !== 'draining') return;
  const host = hostOf(job, id.rank);
  const { exit } = rank;
  const at = host.active.indexOf(id.rank);
  assert(at >= 0, 'a rank that has a process is active on its host');
  assert(exit, 'an attempt drains only after it has exited');
  host.active.splice(at, 1);
  rank.process = 'none';
  rank.exit = null;
  if (!isClean(exit)) return;
  if (job.abandoned) return emitExit(step, id.rank, OUTPUT_DROPPED);
  emitExit(step, id.rank, exit);
  if (isWithdrawn(job, id.rank)) return;
  const { success } = job.spec.policy;
  // The rank may have finished just as a failure elsewhere called it off. Its success then counts only if it
  // is enough to decide the job.
  const overtaken = rank.fate !== 'open';
  if (overtaken && success !== id.rank && success !== 'any') return;
  assert(rank.fate !== 'succeeded', "a rank's success is counted once");
  rank.fate = 'succeeded';
  job.tally.succeeded++;
  if (overtaken || success === id.rank) end(step);
  // Once any rank has succeeded, none starts again.
  else if (success === 'any' && job.spec.work.kind === 'ranks') dropWaiting(step);
}

/**
 * The host's ranks count as lost whatever they exit with, since one that checkpoints and exits 0 has not
 * finished.
 */
export function hostPreempted(step: Step, index: number): void {
  const { job } = step;
  const host = hostAt(job, index);
  if (host.state !== 'up') return;
  host.state = 'leaving';
  withdrawSpawnsOf(step, host.active, `${host.name} was preempted`);
  const victims = unfinishedRanksOn(job, index).filter((rank) => {
    const { process, fate } = rankOf(job, rank);
    return !(process === 'draining' && fate === 'open');
  });
  announceLoss(step, index, { cause: 'preempted', heir: null }, victims);
}

export function hostLost(step: Step, index: number, loss: InputOf<'daemon-lost'>): void {
  const { job } = step;
  const host = hostAt(job, index);
  if (host.state === 'down') return;
  const announced = host.state === 'leaving';
  host.state = 'down';
  withdrawSpawnsOf(step, host.active, `${host.name} was lost`);
  const cause = announced ? 'preempted' : loss.cause;
  const victims = unfinishedRanksOn(job, index).filter(
    (rank) => !announced || rankOf(job, rank).fate === 'open',
  );
  const deadByMs = step.nowMs + loss.deadAfterMs;
  if (!isIdle(host)) job.straysUntilMs = Math.max(job.straysUntilMs, deadByMs);
  for (const number of host.active.splice(0)) {
    const rank = rankOf(job, number);
    assert(rank.host === index && rank.process !== 'none', "a host's active ranks have a process there");
    if (rank.process === 'running' || isClean(rank.exit)) emitExit(step, number, lostExit(cause));
    // The process may outlive its daemon for a while, and two attempts of a rank must never run at once.
    const delayed = job.spec.work.kind === 'tasks' ? rank : job;
    delayed.notBeforeMs = Math.max(delayed.notBeforeMs, deadByMs);
    rank.process = 'none';
    rank.exit = null;
  }
  reserveLost(step, host, deadByMs);
  if (!announced) announceLoss(step, index, loss, victims);
  else if (victims.length > 0) ranksLost(step, failureOf(step, host, victims, lostExit(cause)), host);
  if (job.rendezvous.state === 'wanted') job.rendezvous = { state: 'none' };
  changed(step);
}

function lostExit(cause: LossCause): Exit {
  return { kind: 'lost', status: STATUS.lost, detail: HOW_LOST[cause] };
}

function unfinishedRanksOn(job: Job, index: number): number[] {
  // A waiting task belongs to no host.
  if (job.spec.work.kind === 'tasks') {
    return hostAt(job, index).active.filter((rank) => rankOf(job, rank).fate === 'open');
  }
  return [...job.ranks.keys()].filter((number) => {
    const { host, fate } = rankOf(job, number);
    return host === index && (fate === 'open' || fate === 'waiting');
  });
}

function announceLoss(
  step: Step,
  index: number,
  { cause, heir }: { cause: LossCause; heir: number | null },
  victims: number[],
): void {
  const { job } = step;
  const host = hostAt(job, index);
  // A job that is stopping has no victims. But if a roll call still waits for this host, its loss is probably
  // what made the other ranks fail, so its ranks are named as the cause.
  const blamed = hasSuspects(job) && job.rollCall?.awaiting.includes(index) === true;
  const ranks = victims.length === 0 && blamed ? ranksPlacedOn(job, index) : victims;
  emit(step, { type: 'host-lost', host: host.name, daemon: host.daemon, cause, ranks, heir });
  changed(step);
  host.lostMs = step.nowMs;
  job.tally.hostsLost++;
  if (host.preemptible) job.tally.preemptibleLost++;
  const failure = failureOf(step, host, ranks, lostExit(cause));
  const { maxHostFailures } = job.spec.policy;
  if (ranks.length > 0) ranksLost(step, failure, host);
  else answerRollCall(step, index);
  if (maxHostFailures !== null && job.tally.hostsLost > maxHostFailures && !job.ending && !isSuccess(job)) {
    giveUp(step, failure, `more than ${maxHostFailures} of the job's hosts have failed`);
    end(step);
  }
}

function ranksPlacedOn(job: Job, index: number): number[] {
  return [...job.ranks.keys()].filter((number) => {
    const { host, fate } = rankOf(job, number);
    return host === index && fate !== 'succeeded';
  });
}
