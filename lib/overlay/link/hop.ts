import { Queue } from '../../queue.ts';
import type { Channel, Lane } from './channel.ts';

/** Carries routed frames to one neighbour in the tree. Between two connections to it, the frames wait here. */
export class Hop {
  readonly #waiting = new Queue<readonly [Buffer, Lane]>();
  #channel: Channel | undefined;
  /** Whether the latest connection was given any frames. If it ends, they may not have arrived. */
  #used = false;

  send(frame: Buffer, lane: Lane): void {
    if (!this.#channel) return this.#waiting.push([frame, lane]);
    this.#used = true;
    this.#channel.send(frame, lane);
  }

  /** Returns whether the previous connection may have lost frames. */
  attach(channel: Channel): boolean {
    const inDoubt = this.#used;
    this.#channel = channel;
    this.#used = false;
    for (const [frame, lane] of this.#waiting.shiftWhile(() => true)) this.send(frame, lane);
    return inDoubt;
  }

  detach(): void {
    this.#channel = undefined;
  }
}
