import type { DaemonId } from './daemon-id.ts';
import { JOB_LIMITS } from './limits.ts';
import { hasCode, isAlive, isDeath, type Overlay, TOPICS } from './overlay.ts';
import type { JobMessage } from './wire/messages.ts';

/** Sends messages to other daemons, and says when some must be sent again. */
export class Messenger {
  readonly #overlay: Overlay;
  readonly #lost: (daemon: number) => void;
  readonly #overloaded = new Set<number>();

  /** `lost` is called with a daemon when some of what was sent to it, or by it, will not arrive. */
  constructor(overlay: Overlay, lost: (daemon: number) => void) {
    this.#overlay = overlay;
    this.#lost = lost;
    overlay.onLoss(({ from, to, topic }) => {
      if (topic === TOPICS.messages) lost(from === overlay.self.daemon ? to : from);
    });
  }

  /** A Buffer is a packed batch of output. A message to a dead daemon is dropped. */
  send(to: DaemonId, message: JobMessage | Buffer): void {
    if (!isAlive(this.#overlay, to)) return;
    this.#overlay.send(to.daemon, TOPICS.messages, message).catch((error: unknown) => {
      if (hasCode(error, 'OVERLOADED')) this.#tryLater(to.daemon);
      else if (!isDeath(error)) this.#overlay.fail(error);
    });
  }

  #tryLater(daemon: number): void {
    if (this.#overloaded.has(daemon)) return;
    this.#overloaded.add(daemon);
    this.#overlay.clock.after(JOB_LIMITS.resendMs, () => {
      this.#overloaded.delete(daemon);
      this.#lost(daemon);
    });
  }
}
