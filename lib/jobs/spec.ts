// A job as its client describes it. Everything here is a plain payload. In this folder `rank` is always a
// process's rank, and a daemon's rank is called `daemon`.

import type { BindingPolicy } from './binding.ts';
import type { ProgramRequest, RankBy } from './placement.ts';

export interface JobSpec {
  readonly programs: readonly Program[];
  /** The hosts that the job starts on. Others come in through `JobHandle.offerHosts`. */
  readonly hosts: readonly JobHost[];
  readonly work: Work;
  readonly policy: Policy;
  readonly output: OutputMode;
  /** Who reads the client's standard input. The others read /dev/null. */
  readonly stdin: number | 'all' | 'none';
  /** Copied to a private directory on each host, `RADIXRUN_PRELOAD_DIR`, before its ranks start. */
  readonly preload: readonly PreloadFile[];
  /** On a DVM. `hosts` and `work` then say where the job would run if it were the only one. */
  readonly sharing?: Sharing;
}

/** How a job shares a DVM's hosts with other jobs. */
export interface Sharing {
  /** Whether it waits for slots that are taken, or fails at once. */
  readonly waits: boolean;
  /** It runs on without a client. */
  readonly detached: boolean;
  /** It starts at once, whatever else runs. */
  readonly oversubscribe: boolean;
  /** The hosts that it may use, spares included. */
  readonly hosts: readonly string[];
  /** It may use those that join the DVM later too. */
  readonly takesNewHosts: boolean;
  /** How to place it on the slots that are free at its turn. Null keeps each rank where `work` puts it. */
  readonly placement: {
    readonly programs: readonly ProgramRequest[];
    readonly rankBy: RankBy;
    readonly binding: BindingPolicy | null;
    readonly bindingIsOptional: boolean;
  } | null;
}

export type Work =
  /** `ranks[r]` places rank r. They all run at once. */
  | { readonly kind: 'ranks'; readonly ranks: readonly PlacedRank[] }
  /**
   * Each task is a rank that runs `programs[0]` with its command as one more argument, on any free slot.
   * A null is passed over, so that a task can keep its number when others are left out.
   */
  | { readonly kind: 'tasks'; readonly commands: readonly (string | null)[] };

export interface Program {
  /** Without a slash, the command is looked for on the rank's PATH and then in its directory. */
  readonly argv: readonly string[];
  /** `[name, value]`, on top of the daemon's environment and torchrun's variables. */
  readonly env: readonly (readonly [string, string])[];
  readonly directory: Directory;
  /** The command is the name of a file in `JobSpec.preload`. */
  readonly preloaded?: boolean;
}

export type Directory =
  /** The launcher's directory: a host that lacks it uses its home, and the job gets one warning. */
  | { readonly kind: 'inherited'; readonly path: string }
  /** `--wdir`: a host that lacks it fails the job with status 125. */
  | { readonly kind: 'required'; readonly path: string }
  /** Where the preloaded files are. */
  | { readonly kind: 'preload' };

export interface JobHost {
  readonly name: string;
  readonly daemon: number;
  /** How many tasks or restarted ranks fit. The first placement of ranks may exceed it. */
  readonly slots: number;
  /** What `Policy.memoryBytes` is placed against. No limit if absent. */
  readonly memoryBytes?: number;
  readonly preemptible?: boolean;
}

export interface PlacedRank {
  /** An index into `JobSpec.hosts`. */
  readonly host: number;
  /** An index into `JobSpec.programs`. */
  readonly program: number;
  /** The operating system's numbers of the CPUs to bind to. */
  readonly cpus?: readonly number[];
}

export interface Policy {
  readonly onFailure: 'abort' | 'continue' | 'restart' | 'restart-all';
  /** Whose exit 0 makes the job a success; a number names a rank. */
  readonly success: 'all' | 'any' | number;
  /** From SIGTERM to SIGKILL. */
  readonly graceMs: number;
  /** For the job; 0 is none. */
  readonly timeoutMs: number;
  /** For one attempt of a rank; 0 is none. */
  readonly rankTimeoutMs: number;
  /** Restarts for lost hosts, dead daemons and preemption: for the whole job, or for each task. */
  readonly maxRestarts: number;
  /** Restarts for the program's own failures, counted likewise. */
  readonly retries: number;
  /** The statuses that are worth a retry. Empty means all but 126 and 127. */
  readonly retryOn: readonly number[];
  /** The wait before the first restart. It doubles with each further one. */
  readonly backoffMs: number;
  /** How long lost ranks wait for a host before the job shrinks or fails. */
  readonly hostWaitMs: number;
  /** How far `restart-all` may shrink the job; null is not at all. */
  readonly minRanks: number | null;
  /** The job gives up once it has lost more hosts than this; null is never. */
  readonly maxHostFailures: number | null;
  /** Once so many preemptible hosts are lost, nothing more starts on one; null is never. */
  readonly preemptibleTries: number | null;
  /** The resident memory of one rank's process group; 0 is no limit. */
  readonly memoryBytes: number;
  /** Above 1, a rank that was killed for memory is retried with this much more. */
  readonly memoryFactor: number;
  /** A directory to move aside before a rank starts again; `{rank}` stands for its number. */
  readonly freshDirectory: string | null;
}

export const DEFAULT_POLICY: Policy = {
  onFailure: 'abort',
  success: 'all',
  graceMs: 5000,
  timeoutMs: 0,
  rankTimeoutMs: 0,
  maxRestarts: 3,
  retries: 0,
  retryOn: [],
  backoffMs: 250,
  hostWaitMs: 30_000,
  minRanks: null,
  maxHostFailures: null,
  preemptibleTries: null,
  memoryBytes: 0,
  memoryFactor: 1,
  freshDirectory: null,
};

/**
 * How long an unfinished line is held at its source.
 * - `none`: not at all.
 * - `line`: until it ends or reaches 64 KiB.
 * - `terminal`: the same, but for at most 250 ms.
 */
export type Hold = 'none' | 'line' | 'terminal';

export interface OutputMode {
  readonly stdout: Hold;
  /** `merged` gives the rank one pipe for both streams, which keeps their order. */
  readonly stderr: Hold | 'merged';
  /** Makes C's stdio and Python write each line as it ends. */
  readonly lineBuffered: boolean;
}

export interface PreloadFile {
  /** A relative path without `..`. */
  readonly name: string;
  readonly sizeBytes: number;
  readonly mode: number;
}

/** What a daemon says about its machine. */
export interface HostReport {
  /** Physical cores that the daemon may use. */
  readonly cores: number;
  readonly memoryBytes: number;
  readonly freeMemoryBytes: number;
  /** The load average over one minute. */
  readonly load: number;
  /** The hardware threads that the daemon may use. Empty where the system does not tell. */
  readonly cpus: readonly Cpu[];
}

export interface Cpu {
  readonly id: number;
  /** Unique on the host, and the same for the threads of one core. */
  readonly core: number;
  readonly socket: number;
  readonly numa: number;
}
