import type { Death, View } from '../../overlay/types.ts';
import type { Input } from '../controller/inputs.ts';
import type { ControllerState } from '../controller/state.ts';
import { type DaemonId, daemonKey, NO_INCARNATION } from '../daemon-id.ts';
import { JOB_LIMITS } from '../limits.ts';
import { isAlive, isFounder, type Overlay } from '../overlay.ts';

interface JobLog {
  /** The controller's state, if this daemon is the root and has one. */
  readonly stateIfRoot: ControllerState | undefined;
  put(input: Input): void;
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
    // These name daemons that may have died while the input was on its way.
    if (['attach', 'offer', 'enlist'].includes(input.type)) this.reportDeaths();
  }

  reportDeaths(): void {
    const state = this.#log.stateIfRoot;
    if (!state) return;
    const mayBeAhead = !isFounder(this.#overlay);
    for (const [key, id] of daemonsInUse(state)) {
      if (isAlive(this.#overlay, id) || this.#reported.has(key)) continue;
      this.#reported.add(key);
      const { cause, heir } = this.#departureOf(id);
      const deadAfterMs = JOB_LIMITS.supervisorMs + (cause === 'silent' ? this.#leaseBoundMs : 0);
      this.#log.put({ type: 'daemon-lost', ...id, cause, heir, deadAfterMs, mayBeAhead });
    }
  }

  /** A death that this daemon did not see counts as silent, which makes the longest wait before a restart. */
  #departureOf({ daemon, incarnation }: DaemonId): Departure {
    const last = this.#departures.get(daemon);
    const fits = incarnation === NO_INCARNATION || (last?.incarnation ?? incarnation) === incarnation;
    return last && fits ? last : { cause: 'silent', heir: null };
  }
}

/** By key, the daemons that the controller takes to be alive. */
function daemonsInUse({ jobs, pool }: ControllerState): Map<string, DaemonId> {
  const inUse = new Map<string, DaemonId>();
  const add = (id: DaemonId): void =>
    void inUse.set(daemonKey(id), { daemon: id.daemon, incarnation: id.incarnation });
  for (const { hosts, client } of jobs) {
    for (const host of hosts) if (host.state !== 'down') add(host);
    if (client.state === 'attached') add(client);
  }
  for (const host of pool) if (host.state !== 'down') add(host);
  return inUse;
}
