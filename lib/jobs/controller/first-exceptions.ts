// A rank that raises an exception closes its connections before it exits. Its peers then raise exceptions of their
// own, and may well exit sooner. So the order of the exceptions, and not that of the exits, tells which began it.

import type { AttemptId, Failure, RaisedException } from '../events.ts';
import { hostOf } from './job.ts';
import type { Job } from './state.ts';

export function noteException(job: Job, { rank, attempt }: AttemptId, exception: RaisedException): void {
  const { spec, tally } = job;
  // Only where all ranks stop together does an attempt's number stand for one incident.
  if (spec.policy.onFailure !== 'abort' && spec.policy.onFailure !== 'restart-all') return;
  const first = originIn(job, attempt);
  if (first && first.exception.time <= exception.time) return;
  // An earlier attempt's is kept only while the result may show it.
  const shown = [...tally.failures, tally.cause?.failure, tally.pending].map((failure) => failure?.attempt);
  tally.firstExceptions = [
    ...tally.firstExceptions.filter((each) => each.attempt !== attempt && shown.includes(each.attempt)),
    { attempt, origin: { rank, host: hostOf(job, rank).name, exception } },
  ];
}

/** The failure, with an `origin` if it followed another rank's exception. */
export function traced(job: Job, failure: Failure): Failure {
  const origin = originIn(job, failure.attempt);
  // A rank that died without an exception, as of SIGSEGV, is what made the others raise theirs.
  const followed = origin && failure.exit.exception && !failure.ranks.includes(origin.rank);
  return followed ? { ...failure, origin } : failure;
}

function originIn({ tally }: Job, attempt: number): Failure['origin'] {
  return tally.firstExceptions.find((each) => each.attempt === attempt)?.origin;
}
