import { DVM_LIMITS } from '../../daemon/dvm/limits.ts';
import type { JobNews } from '../../daemon/dvm/protocol.ts';
import type { JobListener } from '../../lib/jobs/client.ts';
import type { Link } from './link.ts';
import { SeenEvents, SeenOutput } from './repeats.ts';

export interface FeedListener extends Pick<JobListener, 'event' | 'output'> {
  /** Output was passed over. That happens only to a reader, never to a job's own client. */
  skipped?(bytes: number): void;
  /** One of the others threw. There will be no more output. */
  failed(error: unknown): void;
}

/** Gives a job's events and output to a listener, each once, over any number of links. */
export class JobFeed {
  readonly #listener: FeedListener;
  readonly #events = new SeenEvents(DVM_LIMITS.jobEvents);
  readonly #output = new SeenOutput();
  #isDiscarding = false;
  #writing = Promise.resolve();
  #finishWrite: () => void = () => {};

  constructor(listener: FeedListener) {
    this.#listener = listener;
  }

  /** Resolves once the listener has taken all output so far. */
  get idle(): Promise<void> {
    return this.#writing;
  }

  events({ events }: Extract<JobNews, { type: 'job-events' }>, link: Link): void {
    for (const event of events) {
      try {
        // A request for hosts is never repeated, and may well equal an earlier one.
        if (event.type === 'hosts-wanted' || this.#events.isNew(event, link)) this.#listener.event(event);
      } catch (error) {
        this.#listener.failed(error);
      }
    }
  }

  output({ chunks, confirm }: Extract<JobNews, { type: 'output' }>, link: Link): void {
    const { fresh, skippedBytes } = this.#output.take(chunks);
    const write = (): Promise<void> =>
      new Promise((resolve, reject) => {
        if (skippedBytes > 0) this.#listener.skipped?.(skippedBytes);
        this.#finishWrite = resolve;
        const taking = this.#isDiscarding || fresh.length === 0 ? undefined : this.#listener.output(fresh);
        Promise.resolve(taking).then(resolve, reject);
      });
    this.#writing = this.#writing
      .then(write)
      .catch((error: unknown) => {
        this.#isDiscarding = true;
        this.#listener.failed(error);
      })
      .then(() => (confirm ? link.send({ type: 'confirm' }) : undefined));
  }

  discard(): void {
    this.#isDiscarding = true;
    this.#finishWrite();
  }
}
