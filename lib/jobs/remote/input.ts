import { Queue } from '../../queue.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { KeptInput } from '../serving/to-dvm.ts';

/** Keeps the latest part of a job's standard input, so that another daemon can go on where a dead one stopped. */
export class InputTail {
  readonly #replays: boolean;
  readonly #pieces = new Queue<Uint8Array>();
  #offset = 0;
  #length = 0;
  ended = false;

  /** With `replays`, a rank may start again and read it from the start. */
  constructor(replays: boolean) {
    this.#replays = replays;
  }

  get kept(): KeptInput {
    return { offset: this.#offset, pieces: [...this.#pieces], ended: this.ended };
  }

  /** Call it only once there was room after the last piece: then no rank is further behind than is kept. */
  add(piece: Uint8Array): void {
    const keepsAll = this.#replays && this.#length + piece.length <= JOB_LIMITS.stdinReplayBytes;
    const isTaken = ({ length }: Uint8Array): boolean =>
      !keepsAll && this.#offset + length <= this.#length - JOB_LIMITS.stdinAheadBytes;
    for (const { length } of this.#pieces.shiftWhile(isTaken)) this.#offset += length;
    this.#pieces.push(piece);
    this.#length += piece.length;
  }
}
