// How a protocol server such as PMI or PMIx takes part in a job. Task lists have no world, and so no
// extensions.

import type { Duplex } from 'node:stream';
import type { Exit } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch, World } from '../../lib/jobs/host/machine.ts';
import type { Bulletin } from '../../lib/jobs/wire/world.ts';
import type { Environment } from './environment.ts';

/** Called on each host of a world, before any of its ranks starts there. */
export type JobExtension = (job: JobInfo, world: World) => WorldHooks;

export interface WorldHooks {
  /**
   * Called before each local rank starts, which waits for it. A rejection makes the rank unstartable.
   * `directory` is private to the job on this host, and is removed when the job ends.
   */
  prepare(launch: Launch, directory: string): RankSetup | Promise<RankSetup>;
  /** A rank on any host has ended or is lost. All hosts hear the same ends in the same order. */
  rankEnded(rank: number, exit: Exit): void;
  /** Hears every host's `World.announce`. */
  heard?(bulletin: Bulletin): void;
  /** Whether other ranks are in a fence that this one has not entered. */
  missesFence?(rank: number): boolean;
  /** The job has ended, or the next attempt's world follows. */
  close(): void;
}

export interface RankSetup {
  readonly env?: Environment;
  /** The rank starts with SIGPIPE ignored, so that a write to a dead peer gives it an error. */
  readonly ignoresSigpipe?: boolean;
  /** Gives the rank a two-way socket as descriptor 3, and gets the other end. Only one extension may. */
  readonly connected?: (socket: Duplex) => void;
  /** Sees the rank's exit first, and may change it: an exit 0 without finalizing is a failure. */
  readonly exited?: (exit: Exit) => Exit;
}
