import { messageOf } from '../../errors.ts';
import type { Timer } from '../../runtime.ts';
import type { JobListener, LocalJobHandle } from '../client/handle.ts';
import type { JobEvent, OutputChunk } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { OutputBacklog } from './backlog.ts';
import type { ServingClock } from './context.ts';
import { DVM_LIMITS } from './limits.ts';
import type { JobNews } from './protocol.ts';

/** A client that gets a job's events and output: its owner, who submitted it, or a reader, who has attached. */
export interface JobFollower {
  /** False once its connection has ended. */
  readonly isThere: boolean;
  tell(news: JobNews): void;
  readFile(index: number): AsyncIterable<Uint8Array>;
}

/** What a relay needs of its hold on the job. */
type Attachment = Pick<LocalJobHandle, 'result' | 'giveUp'>;

/** Output that has gone to the followers, and that some of them have not confirmed yet. */
interface Delivery {
  readonly chunks: readonly OutputChunk[];
  readonly awaiting: Set<JobFollower>;
  readonly resolve: () => void;
}

/**
 * Acts as one job's client inside the overlay, and passes its events and output on to the followers. It confirms output
 * to the hosts only once every follower has written it out, so nothing is lost with this daemon but the backlog.
 */
export class JobRelay {
  readonly backlog: OutputBacklog;
  readonly detached: boolean;
  readonly #clock: Pick<ServingClock, 'after'>;
  readonly #ended: () => void;
  readonly #followers = new Set<JobFollower>();
  #owner: JobFollower | undefined;
  #handle: Attachment | undefined;
  /** Its attachments that are not in the job log yet. */
  #attaching = 0;
  #delivery: Delivery | undefined;
  /** No output is confirmed, because the owner is not taking it, and the job could still succeed. */
  #isHolding = false;
  /** Runs while a job that is not detached has no owner. The job ends if it fires. */
  #comeback: { readonly timer: Timer; readonly waitMs: number } | undefined;

  constructor(
    clock: Pick<ServingClock, 'after'>,
    backlog: OutputBacklog,
    detached: boolean,
    ended: () => void,
  ) {
    this.#clock = clock;
    this.backlog = backlog;
    this.detached = detached;
    this.#ended = ended;
  }

  /** Attaches to the job anew, with `open`. The job's hosts then send again all output that was not confirmed. */
  connect<Handle extends Attachment>(open: (listener: JobListener) => Handle, owner?: JobFollower): Handle {
    const isCurrent = (): boolean => this.#handle === handle;
    const handle: Handle = open({
      event: (event) => {
        if (event.type === 'hosts-wanted') owner?.tell({ type: 'job-events', events: [event] });
      },
      // Output for an earlier attachment is never resolved, because that would confirm output that nobody has.
      output: (chunks) => new Promise((resolve) => isCurrent() && this.#deliver(chunks, resolve)),
      ...(owner && { readFile: (index: number) => owner.readFile(index) }),
    });
    this.#forgetAttachment();
    this.#attaching++;
    this.#handle = handle;
    if (this.#owner) this.#followers.delete(this.#owner);
    // The connection that the owner has left may be the later to arrive. It then takes the job back on a new one.
    this.#owner?.tell({ type: 'moved', address: null });
    if (owner) this.#followers.add(owner);
    this.#owner = owner;
    handle.result.then(
      (result) => isCurrent() && this.#end({ type: 'ended', result }),
      (error: unknown) => isCurrent() && this.#end({ type: 'failed', message: messageOf(error) }),
    );
    return handle;
  }

  get isAttaching(): boolean {
    return this.#attaching > 0;
  }

  /**
   * One of its attachments is in the job log. A late one takes the job from the daemon that the owner has gone to,
   * which sends the owner back here. So its time to come back counts from now.
   */
  attached(): void {
    this.#attaching--;
    if (this.#comeback) this.#awaitComeback(this.#comeback.waitMs);
  }

  addReader(reader: JobFollower): void {
    this.#followers.add(reader);
    sendBacklog(reader, this.backlog);
    if (!this.#delivery) return;
    this.#delivery.awaiting.add(reader);
    sendOutput(reader, this.#delivery.chunks, true);
  }

  confirmed(follower: JobFollower): void {
    this.#delivery?.awaiting.delete(follower);
    this.#settle();
  }

  left(follower: JobFollower, comebackMs: number): void {
    this.#followers.delete(follower);
    if (follower === this.#owner && !this.detached) {
      this.#owner = undefined;
      this.#isHolding = true;
      this.#awaitComeback(comebackMs);
    }
    this.confirmed(follower);
  }

  /** The owner drops all further output. That of a detached job is kept for others, and was never the owner's. */
  discard(follower: JobFollower): void {
    if (follower === this.#owner && !this.detached) this.#giveUp();
  }

  forward(event: JobEvent): void {
    for (const follower of this.#followers) follower.tell({ type: 'job-events', events: [event] });
  }

  /** The job goes on without this daemon, so the followers are sent to another. */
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
    if (!delivery || delivery.awaiting.size > 0 || this.#isHolding) return;
    this.#delivery = undefined;
    this.backlog.add(delivery.chunks);
    delivery.resolve();
  }

  /** Output that is dropped counts as delivered, so none may be until the job can no longer succeed. */
  #awaitComeback(waitMs: number): void {
    this.#comeback?.timer.cancel();
    const timer = this.#clock.after(waitMs, () => {
      if (!this.isAttaching) this.#giveUp();
    });
    this.#comeback = { timer, waitMs };
  }

  #giveUp(): void {
    const handle = this.#handle;
    this.#isHolding = true;
    void handle?.giveUp().then(() => {
      if (this.#handle !== handle) return;
      this.#isHolding = false;
      this.#settle();
    });
  }

  #end(news: JobNews): void {
    this.#sendLast(news);
    this.#ended();
  }

  #sendLast(news: JobNews): void {
    this.#forgetAttachment();
    for (const follower of this.#followers) follower.tell(news);
    this.#followers.clear();
    this.#owner = undefined;
  }

  #forgetAttachment(): void {
    this.#comeback?.timer.cancel();
    this.#isHolding = false;
    this.#comeback = this.#handle = this.#delivery = undefined;
  }
}

export function sendBacklog(reader: JobFollower, { droppedBytes, lacksStart, chunks }: OutputBacklog): void {
  reader.tell({ type: 'backlog', droppedBytes, lost: lacksStart });
  if (chunks.length > 0) sendOutput(reader, chunks, false);
}

/** Cuts the output into messages of a bounded size. Only the last one asks for a confirmation. */
function sendOutput(follower: JobFollower, chunks: readonly OutputChunk[], confirm: boolean): void {
  let start = 0;
  let cost = 0;
  for (const [index, { bytes }] of chunks.entries()) {
    if (cost >= DVM_LIMITS.outputMessageBytes) {
      follower.tell({ type: 'output', chunks: chunks.slice(start, index), confirm: false });
      [start, cost] = [index, 0];
    }
    cost += bytes.length + JOB_LIMITS.chunkOverheadBytes;
  }
  follower.tell({ type: 'output', chunks: chunks.slice(start), confirm });
}
