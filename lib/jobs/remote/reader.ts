import type { JobListener } from '../client/handle.ts';
import type { JobResult } from '../events.ts';
import { LaunchError } from '../launch-error.ts';
import type { DvmClient } from './client.ts';
import { JobFeed } from './feed.ts';

export interface JobReader extends Pick<JobListener, 'event' | 'output'> {
  /** Earlier output is no longer kept. Null is an unknown amount. */
  dropped(bytes: number | null): void;
}

/** Follows the job that has this token, with no control over it, until it ends. */
export function readJob(dvm: DvmClient, token: string, reader: JobReader): Promise<JobResult> {
  return new Promise((resolve, reject) => {
    const feed = new JobFeed({
      event: (event) => reader.event(event),
      output: (chunks) => reader.output(chunks),
      skipped: (bytes) => reader.dropped(bytes),
      failed: reject,
    });
    let hasBegun = false;
    void dvm.lost.then(reject);
    dvm.subscribe({
      connected: (link) => link.send({ type: 'read', token }),
      heard(news, link) {
        if (news.type === 'job-events') feed.events(news, link);
        else if (news.type === 'output') feed.output(news, link);
        else if (news.type === 'ended') void feed.idle.then(() => resolve(news.result));
        else if (news.type === 'failed') reject(new LaunchError(news.message));
        else if (news.type === 'backlog' && !hasBegun) {
          // Only the first backlog counts. After a reconnection, the feed finds gaps by the chunks' offsets.
          hasBegun = true;
          if (news.lost) reader.dropped(null);
          if (news.droppedBytes > 0) reader.dropped(news.droppedBytes);
        }
      },
    });
  });
}
