import type { JobListener } from '../client/handle.ts';
import { DVM_LIMITS } from '../serving/limits.ts';
import type { JobNews } from '../serving/protocol.ts';
import { EventDeduplicator, OutputDeduplicator } from './deduplicate.ts';
import type { DvmLink } from './dvm-link.ts';

export interface FeedListener extends Pick<JobListener, 'event' | 'output'> {
  /**
   * Output was passed over. A job's own client lacks this method, and gets no output after a gap. It meets one only if
   * it comes back to a job that has given it up.
   */
  skipped?(bytes: number): void;
  /** One of the other methods threw. If that was `output`, no more output follows. */
  failed(error: unknown): void;
}

/** Gives a job's events and output to a listener, each once, over any number of links. */
export class JobFeed {
  readonly #listener: FeedListener;
  readonly #events = new EventDeduplicator(DVM_LIMITS.jobEvents);
  readonly #output: OutputDeduplicator;
  #isDiscarding = false;
  #writing = Promise.resolve();
  #finishWrite: () => void = () => {};

  constructor(listener: FeedListener) {
    this.#listener = listener;
    this.#output = new OutputDeduplicator(listener.skipped !== undefined);
  }

  /** Resolves once the listener has taken all output so far. */
  get idle(): Promise<void> {
    return this.#writing;
  }

  events({ events }: Extract<JobNews, { type: 'job-events' }>, link: DvmLink): void {
    for (const event of events) {
      try {
        // A request for hosts is never repeated, and may well equal an earlier one.
        if (event.type === 'hosts-wanted' || this.#events.isNew(event, link)) this.#listener.event(event);
      } catch (error) {
        this.#listener.failed(error);
      }
    }
  }

  output({ chunks, confirm }: Extract<JobNews, { type: 'output' }>, link: DvmLink): void {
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
