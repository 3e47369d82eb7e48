import type { Core } from '../../core.ts';
import { bye } from '../../wire/messages.ts';

/** The rest of the time is kept for leaving, so that a stalled receiver does not turn a leave into a death. */
const DRAIN_SHARE = 0.8;

/** A graceful close: first all that this daemon has sent must arrive, and then the root must let it go. */
export class Departure {
  /** From here on it votes for nobody and confirms nothing, so that every side can leave it out of the count. */
  leaving = false;
  readonly #core: Core;
  #outOfTime = false;
  /** For the root: the end of the log when all else had drained. */
  #lastIndex: number | undefined;

  constructor(core: Core, timeoutMs: number) {
    this.#core = core;
    core.loop.after(timeoutMs * DRAIN_SHARE, () => {
      this.#outOfTime = true;
      core.loop.wake();
    });
    core.loop.after(timeoutMs, () => core.ending.decide({ reason: 'closed' }));
    core.loop.wake();
  }

  step(): void {
    const core = this.#core;
    if (this.leaving || !(this.#outOfTime || this.#drained())) return;
    if (this.#outOfTime) core.loop.log.warn({}, 'leaving before all messages have drained');
    this.leaving = true;
    if (core.root) this.#abdicate();
    core.loop.wake();
  }

  /** The root's children see a broken link, and seek at once. */
  #abdicate(): void {
    const core = this.#core;
    if (core.settings.survivors === 'root')
      return core.ending.decide({ reason: 'closed' }, bye('root-closed', core.self.nonce));
    core.root?.close();
    core.root = undefined;
    core.branch.dropChildren(null);
  }

  #drained(): boolean {
    const { streams, xcasts, inbox, root, log } = this.#core;
    if (!streams.drain() || !xcasts.idle || !inbox.drained) return false;
    // A fence outcome that only the root has seen would be lost with it.
    return !root || log.stable >= (this.#lastIndex ??= log.last);
  }
}
