import type { Input, Report } from '../controller/inputs.ts';
import type { DaemonId } from '../daemon-id.ts';
import { type Overlay, TOPICS, xcastWithRetry } from '../overlay.ts';

/** What travels on the jobs' topic of the overlay's log. */
export type Entry =
  | { readonly type: 'inputs'; readonly timeMs: number; readonly inputs: readonly Input[] }
  | { readonly type: 'parcels'; readonly timeMs: number; readonly parcels: readonly Parcel[] }
  /** A newcomer asks `helper` for the state at this point of the log. */
  | { readonly type: 'hello'; readonly hello: number; readonly helper: number }
  /** No living daemon has the state, so all begin with an empty one. */
  | { readonly type: 'reset' };

/** Reports that a daemon has left to the root to log. They may be logged twice, and count once. */
export interface Parcel {
  readonly from: DaemonId;
  readonly serial: number;
  readonly inputs: readonly JobReport[];
}

export type JobReport = Report & { readonly job: number };

/** `spread` is called once all living daemons have it, or this one has closed. */
export function logEntry(overlay: Overlay, entry: Entry, spread?: () => void): void {
  xcastWithRetry(overlay, TOPICS.log, entry).then(spread, (error: unknown) => overlay.fail(error));
}
