import { type Overlay, TOPICS, xcastWithRetry } from '../overlay.ts';
import type { Entry } from '../wire/entries.ts';

/** Adds an entry to the job log. `delivered` is called once all living daemons have it, and never if this one closes. */
export function appendEntry(overlay: Overlay, entry: Entry, delivered?: () => void): void {
  xcastWithRetry(overlay, TOPICS.log, entry).then(
    (isDelivered) => isDelivered && delivered?.(),
    (error: unknown) => overlay.fail(error),
  );
}
