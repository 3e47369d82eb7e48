import type { Runtime, Timer } from '../../runtime.ts';
import { CLUSTER_LIMITS } from '../limits.ts';
import type { ClusterLog } from './log.ts';
import type { Entry, Operation } from './wire.ts';

/** What a replica has for the log. `placed` is told the index of the batch that carries it. */
export interface Load {
  readonly operations: readonly Operation[];
  placed(index: number): void;
}

interface Flight {
  readonly load: Load | undefined;
  /** Its place in the log, once it has come back. */
  index?: number;
  isEverywhere?: true;
}

export interface BatchWriterDeps {
  readonly runtime: Pick<Runtime, 'after' | 'defer'>;
  readonly log: Pick<ClusterLog, 'applied' | 'last' | 'members'>;
  /** Resolves once all have the entry, and never if the daemon closes. */
  append(entry: Entry): Promise<void>;
  /** Undefined if nothing waits. */
  takeLoad(): Load | undefined;
  confirm(index: number): void;
}

/** Puts a member's operations into the log, one batch at a time, and tells the others when a batch is confirmed. */
export class BatchWriter {
  readonly #deps: BatchWriterDeps;
  /** Those about leadership, which mean nothing once this daemon has ended. */
  readonly #own: Operation[] = [];
  #flight: Flight | undefined;
  #owesBatch = false;
  #isDue = false;
  #notice: Timer | undefined;
  #closed = false;

  constructor(deps: BatchWriterDeps) {
    this.#deps = deps;
  }

  put(operation: Operation): void {
    this.#own.push(operation);
    this.wake();
  }

  /** Sends a batch even if it is empty. That confirms what others have left unconfirmed. */
  flushTail(): void {
    this.#owesBatch = true;
    this.wake();
  }

  wake(): void {
    if (this.#isDue || this.#flight) return;
    this.#isDue = true;
    this.#deps.runtime.defer(() => {
      this.#isDue = false;
      this.#send();
    });
  }

  /** The batch on its way has come back, and is the last item of the log. */
  batchArrived(): void {
    const flight = this.#flight;
    if (!flight) return;
    flight.index = this.#deps.log.last;
    flight.load?.placed(flight.index);
    this.#land();
  }

  close(): void {
    this.#closed = true;
    this.#notice?.cancel();
  }

  #send(): void {
    const { log } = this.#deps;
    // Without a quorum nothing is confirmed, and the tail would only grow.
    if (this.#closed || this.#flight || !log.members.hasQuorum) return;
    const load = this.#deps.takeLoad();
    if (!load && this.#own.length === 0 && !this.#owesBatch) return;
    const flight: Flight = (this.#flight = { load });
    const operations = [...this.#own.splice(0), ...(load?.operations ?? [])];
    this.#owesBatch = false;
    this.#notice?.cancel();
    void this.#deps.append({ type: 'batch', operations, confirmed: log.applied }).then(() => {
      flight.isEverywhere = true;
      this.#land();
    });
  }

  #land(): void {
    const { log, runtime } = this.#deps;
    const flight = this.#flight;
    if (this.#closed || !flight?.isEverywhere || flight.index === undefined) return;
    this.#flight = undefined;
    this.wake();
    // The members that were evicted meanwhile do not have it.
    if (!log.members.hasQuorum) return;
    this.#notice = runtime.after(
      CLUSTER_LIMITS.noticeMs,
      () => void this.#deps.append({ type: 'notice', confirmed: log.applied }),
    );
    this.#deps.confirm(flight.index);
  }
}
