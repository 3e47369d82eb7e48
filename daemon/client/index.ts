// radixrun/client: fences, values, heartbeats and failure notices for the ranks of a job.

export { OverlayError, type OverlayErrorCode } from '../../lib/errors.ts';
export type { CallOptions, FailurePolicy } from '../../lib/overlay/types.ts';
export { heartbeat } from './heartbeat.ts';
export {
  connect,
  type Job,
  type JobEvents,
  type RankFailure,
  type RankFenceOptions,
  type RankFenceResult,
} from './job.ts';
