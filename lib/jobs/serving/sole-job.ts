import type { Timer } from '../../runtime.ts';
import type { EndedJob } from '../controller/state.ts';
import type { OutputBacklog } from './backlog.ts';
import { type ServingContext, stateOf } from './context.ts';
import type { ReportEvent } from './history.ts';
import { DVM_LIMITS } from './limits.ts';

/**
 * Stores a result where its user will look for it, with the backlog if this daemon has that. Returns false if that
 * place is out of this daemon's reach.
 */
export type ResultStore = (
  job: EndedJob & { readonly report?: ReportEvent | undefined },
  backlog: OutputBacklog | undefined,
) => boolean;

/**
 * Ends a DVM that was started for one job, but not before the job's result is safe: nothing else of a DVM is on disk.
 * If no daemon can store it, the DVM stays until a client has taken the result and stops it.
 */
export class SoleJob {
  readonly #context: Pick<ServingContext, 'jobs' | 'clock'>;
  readonly #store: ResultStore;
  readonly #backlogOf: (token: string) => OutputBacklog | undefined;
  #hasEnded = false;
  #isClosed = false;
  #timer: Timer | undefined;

  constructor(
    context: Pick<ServingContext, 'jobs' | 'clock'>,
    store: ResultStore,
    backlogOf: (token: string) => OutputBacklog | undefined,
  ) {
    this.#context = context;
    this.#store = store;
    this.#backlogOf = backlogOf;
  }

  /** Call it whenever the state may have changed. */
  review(): void {
    const [ended] = stateOf(this.#context).ended;
    if (!ended || this.#hasEnded) return;
    this.#hasEnded = true;
    // A result that only daemons about to be lost have seen must not be stored: the others may reach another.
    void this.#context.jobs.confirm().then(() => {
      // The daemon that has the backlog goes first.
      const waitMs = this.#backlogOf(ended.token) ? 0 : DVM_LIMITS.adoptMs;
      this.#after(waitMs, () => this.#finish(ended));
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#timer?.cancel();
  }

  #finish(ended: EndedJob): void {
    const stop = (): void => void this.#context.jobs.put({ type: 'stop', signal: 'SIGTERM' });
    if (this.#store(ended, this.#backlogOf(ended.token))) stop();
    else this.#after(DVM_LIMITS.unclaimedResultMs, stop);
  }

  #after(delayMs: number, run: () => void): void {
    if (!this.#isClosed) this.#timer = this.#context.clock.after(delayMs, run);
  }
}
