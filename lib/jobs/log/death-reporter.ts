import type { Death, View } from '../../overlay/types.ts';
import type { Input } from '../controller/inputs.ts';
import { jobsOf } from '../controller/job-index.ts';
import type { ControllerState, Job } from '../controller/state.ts';
import { type DaemonId, daemonKey, NO_INCARNATION } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import { isAlive, type Overlay } from '../overlay.ts';

interface JobLog {
  /** The controller's state, if this daemon is the root and has one. */
  readonly stateIfRoot: ControllerState | undefined;
  /** `delivered` is called once all living daemons have the input. */
  put(input: Input, delivered?: () => void): void;
}

type Departure = Pick<Death, 'cause' | 'heir'> & { readonly incarnation?: number };

/**
 * On the root, tells the controller which of its daemons have died. It runs everywhere, since any daemon may
 * become the root.
 */
export class DeathReporter {
  readonly #overlay: Overlay;
  readonly #log: JobLog;
  readonly #leaseBoundMs: number;
  /**
   * By daemon number, how its last holder went. One that left has stopped its ranks, so it counts as `gone`.
   */
  readonly #departures = new Map<number, Departure>();
  /** The deaths that are on their way into the log. */
  readonly #reported = new Set<string>();
  /** The epoch of the latest takeover that this daemon has led. */
  #ledEpoch = -1;

  /** `leaseBoundMs` is the longest that a silent daemon's lease can outlast the news of its death. */
  constructor(overlay: Overlay, log: JobLog, leaseBoundMs: number) {
    this.#overlay = overlay;
    this.#log = log;
    this.#leaseBoundMs = leaseBoundMs;
  }

  viewChanged({ deaths, changes }: View): void {
    for (const daemon of changes.left) this.#departures.set(daemon, { cause: 'gone', heir: null });
    for (const death of deaths) this.#departures.set(death.rank, death);
    this.reportDeaths();
  }

  applied(input: Input): void {
    if (input.type === 'daemon-lost') this.#reported.delete(daemonKey(input));
    const state = this.#log.stateIfRoot;
    if (!state) return;
    // These name daemons that may have died while the input was on its way.
    if (input.type === 'attach') this.#report(daemonsOf(jobsOf(state).withToken(input.token)));
    else if (input.type === 'offer') this.#report(daemonsOf(jobsOf(state).withId(input.job)));
    else if (input.type === 'enlist') this.#report([input]);
    else if (input.type === 'view') this.#leadTakeover(state);
  }

  reportDeaths(): void {
    const state = this.#log.stateIfRoot;
    if (!state) return;
    this.#report([...state.jobs.flatMap(daemonsOf), ...state.pool.filter((host) => host.state !== 'down')]);
    this.#leadTakeover(state);
  }

  /** A daemon that takes an entry from this root has this root's log, so it was not ahead of it. */
  #leadTakeover({ takeover }: ControllerState): void {
    if (!takeover) return;
    this.#report(takeover.unreported);
    const { epoch } = takeover;
    if (epoch === this.#ledEpoch) return;
    this.#ledEpoch = epoch;
    this.#log.put({ type: 'tick' }, () => this.#log.put({ type: 'followed', epoch }));
  }

  #report(daemons: readonly DaemonId[]): void {
    for (const { daemon, incarnation } of daemons) {
      const id = { daemon, incarnation };
      if (isAlive(this.#overlay, id) || this.#reported.has(daemonKey(id))) continue;
      this.#reported.add(daemonKey(id));
      const { cause, heir } = this.#departureOf(id);
      const deadAfterMs = JOB_LIMITS.supervisorMs + (cause === 'silent' ? this.#leaseBoundMs : 0);
      this.#log.put({ type: 'daemon-lost', ...id, cause, heir, deadAfterMs });
    }
  }

  /** A death that this daemon did not see counts as silent, which makes the longest wait before a restart. */
  #departureOf({ daemon, incarnation }: DaemonId): Departure {
    const last = this.#departures.get(daemon);
    const fits = incarnation === NO_INCARNATION || (last?.incarnation ?? incarnation) === incarnation;
    return last && fits ? last : { cause: 'silent', heir: null };
  }
}

/** The daemons of a job that the controller takes to be alive. */
function daemonsOf(job: Job | undefined): DaemonId[] {
  const hosts = job?.hosts.filter(({ state }) => state !== 'down') ?? [];
  return job?.client.state === 'attached' ? [...hosts, job.client] : hosts;
}
