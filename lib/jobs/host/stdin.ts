import type { Job } from '../controller/state.ts';
import type { AttemptId } from '../events.ts';
import type { Messenger } from '../messenger.ts';
import type { StdinMessage } from '../wire/messages.ts';
import type { RankProcess } from './machine.ts';

/** Feeds one attempt its standard input, and tells the client how far it has read. */
export class StdinReceiver {
  readonly #messenger: Messenger;
  readonly #job: Job;
  readonly #id: AttemptId;
  readonly #process: RankProcess;
  #session = 0;
  #received = 0;
  #taken = 0;
  #ended = false;

  constructor(messenger: Messenger, job: Job, id: AttemptId, process: RankProcess) {
    this.#messenger = messenger;
    this.#job = job;
    this.#id = id;
    this.#process = process;
    this.jobChanged();
  }

  jobChanged(): void {
    if (this.#session === this.#job.client.session) return;
    this.#session = this.#job.client.session;
    this.ask(true);
  }

  ask(again: boolean): void {
    const { id: job, client } = this.#job;
    if (client.state !== 'attached') return;
    const offset = this.#ended ? 'no-more' : this.#taken;
    this.#messenger.send(client, {
      type: 'stdin-wanted',
      job,
      session: client.session,
      ...this.#id,
      offset,
      again,
    });
  }

  /**
   * A piece that is sent again may overlap what has come. One that follows a lost piece is dropped, and sent
   * again.
   */
  received({ offset, bytes, last }: StdinMessage): void {
    if (this.#ended || offset > this.#received) return;
    const fresh = bytes.subarray(this.#received - offset);
    this.#received += fresh.length;
    if (fresh.length > 0) this.#process.writeStdin(fresh, (open) => this.#took(fresh.length, open));
    if (!last) return;
    this.#process.writeStdin(null, () => {});
    this.#took(0, false);
  }

  #took(bytes: number, open: boolean): void {
    if (this.#ended) return;
    this.#taken += bytes;
    this.#ended = !open;
    this.ask(false);
  }
}
