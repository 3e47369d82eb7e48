import { messageOf } from '../../lib/errors.ts';
import type { LocalJobHandle, JobListener } from '../../lib/jobs/client.ts';
import { type JobEvent, type OutputChunk, STATUS } from '../../lib/jobs/events.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import type { Backlog } from './backlog.ts';
import { DVM_LIMITS } from './limits.ts';
import type { JobNews } from './protocol.ts';

/** A client's connection, as a job sees it. */
export interface Follower {
  send(news: JobNews): void;
  readFile(index: number): AsyncIterable<Uint8Array>;
}

interface Delivery {
  readonly chunks: readonly OutputChunk[];
  readonly awaiting: Set<Follower>;
  readonly resolve: () => void;
}

/**
 * Stands in the overlay for one job's clients. The hosts keep their output until all who follow the job have
 * written it out, so nothing is lost with this daemon but the backlog.
 */
export class Keeper {
  readonly backlog: Backlog;
  readonly detached: boolean;
  readonly #ended: () => void;
  readonly #followers = new Set<Follower>();
  #owner: Follower | undefined;
  #handle: LocalJobHandle | undefined;
  #delivery: Delivery | undefined;
  /** Runs while a job that needs its owner has none. */
  #comeback: NodeJS.Timeout | undefined;

  constructor(backlog: Backlog, detached: boolean, ended: () => void) {
    this.backlog = backlog;
    this.detached = detached;
    this.#ended = ended;
  }

  /** Begins a new session of the job, in which its hosts send again all that was not confirmed. */
  connect(open: (listener: JobListener) => LocalJobHandle, owner?: Follower): LocalJobHandle {
    const isCurrent = (): boolean => this.#handle === handle;
    const handle: LocalJobHandle = open({
      event: (event) => {
        if (event.type === 'hosts-wanted') owner?.send({ type: 'job-events', events: [event] });
      },
      // To answer in an old session would confirm output that nobody has.
      output: (chunks) => new Promise((resolve) => isCurrent() && this.#deliver(chunks, resolve)),
      ...(owner && { readFile: (index: number) => owner.readFile(index) }),
    });
    this.#forgetSession();
    this.#handle = handle;
    if (this.#owner) this.#followers.delete(this.#owner);
    if (owner) this.#followers.add(owner);
    this.#owner = owner;
    handle.result.then(
      (result) => isCurrent() && this.#end({ type: 'ended', result }),
      (error: unknown) => isCurrent() && this.#end({ type: 'failed', message: messageOf(error) }),
    );
    return handle;
  }

  addReader(reader: Follower): void {
    this.#followers.add(reader);
    sendBacklog(reader, this.backlog);
    if (!this.#delivery) return;
    this.#delivery.awaiting.add(reader);
    sendOutput(reader, this.#delivery.chunks, true);
  }

  confirmed(follower: Follower): void {
    this.#delivery?.awaiting.delete(follower);
    this.#settle();
  }

  left(follower: Follower): void {
    this.#followers.delete(follower);
    if (follower === this.#owner && !this.detached) {
      this.#owner = undefined;
      this.#comeback = setTimeout(() => this.#orphaned(), DVM_LIMITS.comebackMs);
    }
    this.confirmed(follower);
  }

  tell(event: JobEvent): void {
    for (const follower of this.#followers) follower.send({ type: 'job-events', events: [event] });
  }

  /** The job goes on without this daemon. */
  release(address: string | null): void {
    this.#sendLast({ type: 'moved', address });
  }

  #deliver(chunks: readonly OutputChunk[], resolve: () => void): void {
    this.#delivery = { chunks, awaiting: new Set(this.#followers), resolve };
    for (const follower of this.#followers) sendOutput(follower, chunks, true);
    this.#settle();
  }

  #settle(): void {
    const delivery = this.#delivery;
    if (!delivery || delivery.awaiting.size > 0 || this.#comeback) return;
    this.#delivery = undefined;
    this.backlog.add(delivery.chunks);
    delivery.resolve();
  }

  #orphaned(): void {
    this.#comeback = undefined;
    this.#handle?.cancel({ status: STATUS.lost, signal: 'SIGTERM', message: 'the job lost its client' });
    this.#settle();
  }

  #end(news: JobNews): void {
    this.#sendLast(news);
    this.#ended();
  }

  #sendLast(news: JobNews): void {
    this.#forgetSession();
    for (const follower of this.#followers) follower.send(news);
    this.#followers.clear();
    this.#owner = undefined;
  }

  #forgetSession(): void {
    clearTimeout(this.#comeback);
    this.#comeback = this.#handle = this.#delivery = undefined;
  }
}

export function sendBacklog(reader: Follower, { droppedBytes, lacksStart, chunks }: Backlog): void {
  reader.send({ type: 'backlog', droppedBytes, lost: lacksStart });
  if (chunks.length > 0) sendOutput(reader, chunks, false);
}

function sendOutput(follower: Follower, chunks: readonly OutputChunk[], confirm: boolean): void {
  let start = 0;
  let cost = 0;
  for (const [index, { bytes }] of chunks.entries()) {
    if (cost >= DVM_LIMITS.outputMessageBytes) {
      follower.send({ type: 'output', chunks: chunks.slice(start, index), confirm: false });
      [start, cost] = [index, 0];
    }
    cost += bytes.length + JOB_LIMITS.chunkOverheadBytes;
  }
  follower.send({ type: 'output', chunks: chunks.slice(start), confirm });
}
