// How a protocol server such as PMI or PMIx takes part in a job. Task lists have no world, and so no
// extensions.

import type { Duplex } from 'node:stream';
import type { Exit } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch, World, WorldListener } from '../../lib/jobs/host/machine.ts';
import type { UnmadeDirectory } from './directories.ts';
import type { Environment } from './environment.ts';

/** Called on each host of a world, before any of its ranks starts there. */
export type JobExtension = (job: JobInfo, world: World) => WorldHooks;

/** Directories that are private to the job on this host, and are removed when the job ends. */
export interface JobScratch {
  readonly directory: string;
  /** One in memory, if the host has such a file system. Few jobs need it, so it is not made in advance. */
  readonly memory: UnmadeDirectory | undefined;
  /** For a file that ranks may make elsewhere. It goes when the function that this returns is called, or the daemon dies. */
  adopt(path: string): () => void;
}

export interface WorldHooks extends Partial<WorldListener> {
  /** Called before each local rank starts, which waits for it. A rejection makes the rank unstartable. */
  prepare(launch: Launch, scratch: JobScratch): RankSetup | Promise<RankSetup>;
  /** Whether other ranks are in a fence that this one has not entered. It has the job's number for the rank. */
  missesFence?(rank: number): boolean;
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
