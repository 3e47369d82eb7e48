import type { Member } from '../../lib/overlay/member.ts';
import type { HistoryRecorder } from './recorder.ts';

/** What the runner of a run tells the application in a daemon. */
export type Instruction =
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
  execute(instruction: Instruction): void;
  /** The daemon leaves only once this has resolved. */
  beforeLeaving?(): Promise<void>;
}

/** Starts one daemon, simulated or real, with its application, and passes the runner's instructions on to them. */
export class DaemonDriver<D extends Member> {
  readonly #recorder: HistoryRecorder;
  #running: { readonly daemon: D; readonly application: Application } | undefined;

  constructor(
    recorder: HistoryRecorder,
    enter: () => Promise<D>,
    makeApplication: (daemon: D) => Application,
  ) {
    this.#recorder = recorder;
    void recorder.call({ op: 'join' }, async () => {
      const daemon = await enter();
      recorder.watch(daemon);
      this.#running = { daemon, application: makeApplication(daemon) };
    });
  }

  execute(instruction: Instruction): void {
    if (!this.#running) return;
    const { daemon, application } = this.#running;
    application.execute(instruction);
    if (instruction === 'leave') {
      const close = (): Promise<void> => daemon.close();
      void this.#recorder.call({ op: 'close' }, () => application.beforeLeaving?.().then(close) ?? close());
    }
    if (instruction === 'report') this.#recorder.record({ type: 'stats', stats: daemon.stats() });
  }
}
