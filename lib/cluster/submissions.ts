import { OverlayError } from '../errors.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../promises.ts';
import { Queue } from '../queue.ts';
import { CLUSTER_LIMITS } from './limits.ts';
import type { Outcome } from './log/machine.ts';
import type { CommandOperation } from './log/wire.ts';
import type { Load } from './log/writer.ts';

/** A submit, or without a command a sync. */
interface Call {
  readonly serial: number;
  readonly command: CommandOperation | undefined;
  readonly settlement: Deferred<unknown>;
}

/** This replica's submits and syncs that have not settled. They outlive its daemons, and are sent again by the next. */
export class OpenSubmits {
  readonly #wake: () => void;
  /** By serial, and so in the order of the calls. */
  readonly #open = new Map<number, Call>();
  /** The serials that this daemon has yet to send. */
  readonly #unsent = new Set<number>();
  /** The syncs that are in the log, each with its index. */
  readonly #syncs = new Queue<{ readonly index: number; readonly serial: number }>();
  #serial = 0;
  #bytes = 0;

  /** `wake` is called when there is something to send. */
  constructor(wake: () => void) {
    this.#wake = wake;
  }

  get size(): number {
    return this.#open.size;
  }

  /** Resolves once the calls that are open now have settled. */
  async drained(): Promise<void> {
    await Promise.allSettled(Array.from(this.#open.values(), ({ settlement }) => settlement.promise));
  }

  submit(machine: string, bytes: Uint8Array, signal: AbortSignal | undefined): Promise<unknown> {
    const serial = ++this.#serial;
    return this.#add(
      { serial, command: { type: 'command', machine, serial, bytes }, settlement: deferred() },
      signal,
    );
  }

  sync(signal: AbortSignal | undefined): Promise<unknown> {
    return this.#add({ serial: ++this.#serial, command: undefined, settlement: deferred() }, signal);
  }

  takeLoad(): Load | undefined {
    const operations: CommandOperation[] = [];
    const syncs: number[] = [];
    let bytes = 0;
    for (const serial of this.#unsent) {
      if (bytes >= CLUSTER_LIMITS.batchBytes) break;
      const { command } = this.#open.get(serial) as Call;
      this.#unsent.delete(serial);
      if (command) operations.push(command);
      else syncs.push(serial);
      bytes += CLUSTER_LIMITS.commandOverheadBytes + (command?.bytes.length ?? 0);
    }
    if (bytes === 0) return undefined;
    return { operations, placed: (index) => syncs.forEach((serial) => this.#syncs.push({ index, serial })) };
  }

  commandApplied(serial: number, outcome: Outcome): void {
    this.#settle(serial, outcome);
  }

  logApplied(index: number): void {
    for (const { serial } of this.#syncs.shiftWhile((sync) => sync.index <= index))
      this.#settle(serial, { value: undefined });
  }

  /** A new daemon has got a snapshot, which holds this replica's commands up to `lastSerial`. */
  restart(lastSerial: number): void {
    this.#syncs.truncate(0);
    this.#unsent.clear();
    for (const { serial, command } of this.#open.values()) {
      if (!command || serial > lastSerial) this.#unsent.add(serial);
      else {
        const message =
          'the command was applied while this replica was out of the cluster, so its result is not known here';
        this.#settle(serial, { error: new OverlayError('RESULT_LOST', message) });
      }
    }
  }

  fail(error: OverlayError): void {
    for (const serial of this.#open.keys()) this.#settle(serial, { error });
  }

  #add(call: Call, signal: AbortSignal | undefined): Promise<unknown> {
    const { maxOpenSubmits, maxOpenSubmitBytes } = CLUSTER_LIMITS;
    const { serial, command, settlement } = call;
    const bytes = this.#bytes + (command?.bytes.length ?? 0);
    if (this.#open.size >= maxOpenSubmits || bytes > maxOpenSubmitBytes) {
      const message = `${this.#open.size} submits and syncs of ${this.#bytes} bytes are waiting already: await them before making more`;
      throw new OverlayError('OVERLOADED', message);
    }
    this.#bytes = bytes;
    this.#open.set(serial, call);
    this.#unsent.add(serial);
    watchSignal(settlement.promise, signal, (fired) =>
      this.#settle(serial, { error: abortedError(command ? 'the submit' : 'the sync', fired) }),
    );
    this.#wake();
    return settlement.promise;
  }

  #settle(serial: number, outcome: Outcome): void {
    const call = this.#open.get(serial);
    if (!call) return;
    this.#open.delete(serial);
    this.#unsent.delete(serial);
    this.#bytes -= call.command?.bytes.length ?? 0;
    if ('error' in outcome) call.settlement.reject(outcome.error);
    else call.settlement.resolve(outcome.value);
  }
}
