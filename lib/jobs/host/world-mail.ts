import type { ControllerState } from '../controller/state.ts';
import type { WorldMessage } from '../wire/world.ts';
import type { WorldTracker } from './world-tracker.ts';

export interface WorldMailDeps {
  /** Null until a daemon that joins has its copy. */
  state(): Pick<ControllerState, 'jobs' | 'nextJob'> | null;
  worldOf(job: number): Pick<WorldTracker, 'received'> | undefined;
}

/**
 * A send can overtake the job log. This keeps a world's message until this daemon has heard as much as the sender
 * had: of the job, of its world, and of its lost hosts. Few can gather, since no round ends without this host.
 */
export class WorldMail {
  readonly #deps: WorldMailDeps;
  #early: WorldMessage[] = [];

  constructor(deps: WorldMailDeps) {
    this.#deps = deps;
  }

  arrived(message: WorldMessage): void {
    if (!this.#settle(message)) this.#early.push(message);
  }

  jobsChanged(): void {
    if (this.#early.length > 0) this.#early = this.#early.filter((message) => !this.#settle(message));
  }

  /** Returns whether the message was taken, or will never be of use. */
  #settle(message: WorldMessage): boolean {
    const world = this.#deps.worldOf(message.job);
    if (world) return world.received(message);
    const state = this.#deps.state();
    return state !== null && message.job < state.nextJob && !state.jobs.some(({ id }) => id === message.job);
  }
}
