import { Queue } from '../../queue.ts';
import type { JobNews } from './protocol.ts';

interface Held {
  readonly news: JobNews;
  isConfirmed: boolean;
}

/** Holds a job's number and its result back from a client until they are confirmed, and what follows them too. */
export class NewsGate {
  readonly #confirm: () => Promise<void>;
  readonly #send: (news: JobNews) => void;
  readonly #held = new Queue<Held>();

  constructor(confirm: () => Promise<void>, send: (news: JobNews) => void) {
    this.#confirm = confirm;
    this.#send = send;
  }

  pass(news: JobNews): void {
    const isConfirmed = !mustStayTrue(news);
    if (isConfirmed && this.#held.length === 0) return this.#send(news);
    const held = { news, isConfirmed };
    this.#held.push(held);
    if (isConfirmed) return;
    void this.#confirm().then(() => {
      held.isConfirmed = true;
      for (const next of this.#held.shiftWhile((each) => each.isConfirmed)) this.#send(next.news);
    });
  }
}

function mustStayTrue(news: JobNews): boolean {
  return news.type === 'ended' || (news.type === 'job-events' && news.events.some((event) => 'job' in event));
}
