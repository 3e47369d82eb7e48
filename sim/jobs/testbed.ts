import type { Life } from '../history/observation.ts';
import type { TestbedObservation } from './observation.ts';
import type { ClientOrder, ClientSignal } from './programs/client.ts';

/** A client's process. A launch's client is the process of its root. */
export interface ClientProcess {
  signal(signal: ClientSignal): void;
  /** SIGSTOP. Returns the function that continues it. */
  pause(): () => void;
  kill(): void;
  /** These two are missing where they cannot be caused. `cut` returns the function that heals it. */
  reset?(): void;
  cut?(): () => void;
}

export interface ClientStart {
  readonly order: ClientOrder;
  /** The addresses that its contact file has. */
  readonly members: readonly string[];
  /** The daemon whose machine it shares. */
  readonly beside: Life | undefined;
}

/** Where a plan's jobs run, beside the `Testbed` that has its daemons: on simulated processes, or on real ones. */
export interface JobTestbed {
  /** The words that run the rank's program. */
  readonly rankCommand: readonly string[];
  onObservation(listener: (seen: TestbedObservation, atMs: number) => void): void;
  startClient(start: ClientStart): ClientProcess;
  killRank(pid: number): void;
  /** Whether the process of a rank exists, even if it is stopped. */
  exists(pid: number): boolean;
  /** Has a daemon log an input that breaks an invariant of this job's controller. */
  poison(life: Life, job: number): void;
  /** Whether these daemons have the same copy of the controller, where that can be seen. */
  copiesAgree?(lives: readonly Life[]): boolean;
  /** Stops all daemons and ranks, where that can be done. Returns the function that continues them. */
  freeze?(): () => void;
}
