import type { Input } from '../../../lib/jobs/controller/inputs.ts';

/** A well-formed report from a host that the job does not have. It stands for any bug in one job's controller. */
export function poisonFor(job: number): Input {
  return { type: 'reserve-wanted', job, host: 1_000_000, upTo: 1 };
}
