import type { Member } from '../../lib/overlay/member.ts';
import type { Witness } from './witness.ts';

/** What the director of a run tells the application in a daemon. */
export type Order =
  /** The overlay is complete, or this daemon has joined one that is at work. */
  | 'begin'
  /** Make a few calls of each kind. */
  | 'burst'
  /** The handler of the slow topic does not return until `release`. */
  | 'stall'
  | 'release'
  /** Bring the work to an end, together with the others. */
  | 'finish'
  | 'leave'
  | 'report';

export interface Application {
  obey(order: Order): void;
}

/** One daemon of a run, simulated or real, with its application. */
export class Participant<D extends Member> {
  readonly #witness: Witness;
  #running: { readonly daemon: D; readonly application: Application } | undefined;

  constructor(witness: Witness, enter: () => Promise<D>, makeApplication: (daemon: D) => Application) {
    this.#witness = witness;
    void witness.call({ op: 'join' }, async () => {
      const daemon = await enter();
      witness.watch(daemon);
      this.#running = { daemon, application: makeApplication(daemon) };
    });
  }

  obey(order: Order): void {
    if (!this.#running) return;
    const { daemon, application } = this.#running;
    application.obey(order);
    if (order === 'leave') void this.#witness.call({ op: 'close' }, () => daemon.close());
    if (order === 'report') this.#witness.record({ type: 'stats', stats: daemon.stats() });
  }
}
