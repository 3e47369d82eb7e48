import { type DaemonId, daemonKey } from '../daemon-id.ts';
import type { OutputChunk } from '../events.ts';
import type { OutputMessage } from '../wire/output.ts';
import type { JobListener } from './handle.ts';

interface Sender {
  readonly host: DaemonId;
  received: number;
  taken: number;
}

/** Hands the hosts' batches to the listener, each once and in order, and confirms what it has taken. */
export class OutputReceiver {
  readonly #listener: JobListener;
  readonly #confirm: (to: DaemonId, batches: number) => void;
  readonly #failed: (error: unknown) => void;
  readonly #senders = new Map<string, Sender>();
  #queue: { readonly sender: Sender; readonly chunks: readonly OutputChunk[] }[] = [];
  /** Ends the call that the listener has not finished yet. */
  #finishCall: (() => void) | undefined;
  #discarding = false;
  #whenIdle: (() => void) | undefined;

  constructor(
    listener: JobListener,
    confirm: (to: DaemonId, batches: number) => void,
    failed: (error: unknown) => void,
  ) {
    this.#listener = listener;
    this.#confirm = confirm;
    this.#failed = failed;
  }

  received({ batch, chunks }: OutputMessage, from: DaemonId): void {
    const key = daemonKey(from);
    const sender = this.#senders.get(key) ?? { host: from, received: 0, taken: 0 };
    this.#senders.set(key, sender);
    // After a loss the host sends all that is unconfirmed again.
    if (batch !== sender.received) return;
    sender.received++;
    this.#queue.push({ sender, chunks });
    this.#deliver();
  }

  resend(daemon: number): void {
    for (const { host, taken } of this.#senders.values())
      if (host.daemon === daemon) this.#confirm(host, taken);
  }

  discard(): void {
    this.#discarding = true;
    this.#finishCall?.();
  }

  /** Calls back once the listener has taken all that has come, which includes what a lost host sent last. */
  whenIdle(call: () => void): void {
    this.#whenIdle = call;
    this.#deliver();
  }

  #deliver(): void {
    if (this.#finishCall) return;
    const batches = this.#queue;
    if (batches.length === 0) return this.#whenIdle?.();
    this.#queue = [];
    const finish = (): void => {
      if (this.#finishCall !== finish) return;
      this.#finishCall = undefined;
      for (const { sender } of batches) sender.taken++;
      for (const { host, taken } of new Set(batches.map(({ sender }) => sender))) this.#confirm(host, taken);
      this.#deliver();
    };
    const fail = (error: unknown): void => {
      this.#failed(error);
      this.discard();
    };
    this.#finishCall = finish;
    try {
      const taking = this.#discarding
        ? undefined
        : this.#listener.output(batches.flatMap(({ chunks }) => chunks));
      if (taking) taking.then(finish, fail);
      else finish();
    } catch (error) {
      fail(error);
    }
  }
}
