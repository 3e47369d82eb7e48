// A host source is one place that a job's hosts can come from. This file says what a source must provide.
// launcher/hosts/pool.ts combines the sources that apply.
import type { Exclusion } from '../exclusions.ts';
import type { HostEntry } from '../names.ts';
import type { TextFileReader } from '../text-file.ts';

export type HostSource = JobHostSource | ProgramHostSource;

interface SourceBase {
  /** An agent's `isDefaultFor` is given this name. */
  readonly name: string;
  /** Among the sources of one scope, a lower number is read first. */
  readonly precedence: number;
}

/** Gives the hosts of a whole job. Only the first such source that applies is used, and it is read once. */
export interface JobHostSource extends SourceBase {
  readonly scope: 'job';
  /** Whether only the default agent for these hosts will do, so that `--launcher` has no effect. */
  readonly fixesAgent?: boolean;
  /** Whether a program that names hosts gets those as they are written, in place of picking among this source's. */
  readonly yieldsToNamedHosts?: boolean;
  /** Returns undefined if the source does not apply. Throws a LaunchError if it applies and cannot be read. */
  read(options: JobHostOptions, env: NodeJS.ProcessEnv): HostList | undefined;
}

/**
 * Gives the hosts of one program. Every such source that applies is used: if an earlier source has given hosts,
 * this one can only pick among them. It is read again whenever a running job looks for more hosts.
 */
export interface ProgramHostSource extends SourceBase {
  readonly scope: 'program';
  /** The slots of a host that has no count and that no earlier source gave. Without it, one for each core. */
  readonly defaultSlots?: number;
  /** Returns undefined if the source does not apply. Throws a LaunchError if it applies and cannot be read. */
  read(program: ProgramHostOptions, readFile: TextFileReader): HostList | undefined;
}

export interface HostList {
  /** One entry for each mention of a host, in order. */
  readonly entries: readonly HostEntry[];
  /** Completes the error "the host X is not among …". */
  readonly description: string;
  /** What the list itself takes out of its entries again. */
  readonly exclusions?: readonly Exclusion[];
  /** Names the list in a message about its exclusions, as in "the hostfile h". */
  readonly origin?: string;
}

export interface JobHostOptions {
  /** The hosts that are up in the DVM on which the job runs, if it runs on one. */
  readonly dvmHosts?: readonly HostEntry[] | undefined;
  readonly localHosts?: number | string | undefined;
  /** A source that reads a scheduler's allocation does not apply when this is set. */
  readonly ignoreAllocation?: boolean | undefined;
}

export interface ProgramHostOptions {
  readonly hosts?: string | readonly string[] | undefined;
  readonly hostfile?: string | undefined;
}
