/**
 * What `launch()` takes, as users see it in their editors. A comment names the option's flag where the two differ.
 * Each field has a declaration in declared/, and the compiler refuses a field and a declaration that disagree.
 */
import type { Readable, Writable } from 'node:stream';
import type { Keepalive, KeepaliveProfile } from '../../lib/overlay/link/keepalive.ts';
import type { AgentName } from '../agents/index.ts';
import type { HostSelector } from '../recovery/hosts/selector.ts';

/** A change to a variable, made on each host to the value that the rank would have there. */
export interface VariableEdit {
  readonly action: 'prepend' | 'append' | 'unset';
  /** One to unset may end in `*`. */
  readonly name: string;
  readonly value?: string | undefined;
  /** What goes between the two parts (`:`). */
  readonly separator?: string | undefined;
}

export interface ProgramOptions {
  /** The program and its arguments. No shell reads them. */
  readonly command?: readonly string[] | undefined;
  /** `-n`: the number of ranks. By default, as many as the hosts have slots. */
  readonly ranks?: number | undefined;
  /** `-N`: this many ranks on each host. */
  readonly ranksPerHost?: number | undefined;
  /** `--host`: words like `node1:4`, `user@node[01-16]` or `a,b`. With `hostfile`, it picks from the file. */
  readonly hosts?: string | readonly string[] | undefined;
  readonly hostfile?: string | undefined;
  /** `-x NAME=value`. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** `-x NAME` and `-x 'PREFIX*'`: variables of this process to pass on. `*` is all except those that describe this host. */
  readonly forwardEnv?: readonly string[] | undefined;
  /** `--prepend-env`, `--append-env`, `--unset-env` and `--prefix`, in the order in which they are made. */
  readonly editEnv?: readonly VariableEdit[] | undefined;
  /** As in `PlacementOptions`, for one of several programs. */
  readonly mapBy?: string | undefined;
  readonly bindTo?: string | undefined;
  readonly cpuSet?: string | undefined;
  /** `--wdir`. Every host must have it. */
  readonly cwd?: string | undefined;
  /** Sends the program from this machine to the hosts. */
  readonly preloadBinary?: boolean | undefined;
}

export interface PlacementOptions {
  /** Daemons on this machine in place of hosts: a count, or `'N:k'` for k slots each. */
  readonly localHosts?: number | string | undefined;
  /** The slots of a host that has no count in its hostfile. By default, one for each of its cores. */
  readonly defaultSlots?: number | undefined;
  /** Hosts to leave out, written as in `hosts`. */
  readonly exclude?: string | readonly string[] | undefined;
  /** Inside a scheduler's job, takes the hosts from the options alone. */
  readonly ignoreAllocation?: boolean | undefined;
  /** As on the command line: `slot`, `node`, `seq`, `ppr:2:node`, `socket:PE=4`, `rankfile:file=PATH`, … */
  readonly mapBy?: string | undefined;
  readonly rankBy?: string | undefined;
  readonly bindTo?: string | undefined;
  /** The only cores of each host that are used, counted from 0, as in `0-3,8`. */
  readonly cpuSet?: string | undefined;
  /** `--display allocation`: emits `hosts` before any of them is contacted. */
  readonly reportHosts?: boolean | undefined;
  readonly oversubscribe?: boolean | undefined;
  /** Emits `map` and ends, without contacting a host. */
  readonly doNotLaunch?: boolean | undefined;
}

export interface OverlayOptions {
  /** Children for each daemon (64). A lower one spreads the launcher's connections, and adds relays. */
  readonly radix?: number | undefined;
  /** How messages survive a repair (`ack`). What a `ring` loses of the output is sent again from its source. */
  readonly strategy?: 'ack' | 'ring' | undefined;
  /** A silent daemon is dead after time + interval × probes (5 s, 3 s and 5). */
  readonly keepalive?: KeepaliveProfile | Partial<Keepalive> | undefined;
  /** `--outage-limit`: how long to wait when all hosts fall silent at once (15 keepalive timeouts). */
  readonly outageMs?: number | undefined;
  /** How daemons start: by default through the scheduler whose job this is, otherwise `ssh`. */
  readonly launcher?: AgentName | undefined;
  /** The ssh command, as shell-like words. `a : b` means the first of the two that is installed. */
  readonly sshAgent?: string | undefined;
  readonly sshArgs?: string | undefined;
  /** More options for the srun that starts the daemons, as shell-like words. */
  readonly slurmArgs?: string | undefined;
  /** How many daemons may be starting at once. */
  readonly launchConcurrency?: number | undefined;
  /** How long one daemon may take to start. 0 is no limit. */
  readonly launchTimeoutMs?: number | undefined;
  /** Where to look for Node on the hosts first. */
  readonly remoteNode?: string | undefined;
  /** `auto`, the default, sends this process's Node to a host of the same system that has none. */
  readonly sendNode?: 'auto' | 'never' | undefined;
  /** `ssh` carries the daemons' links inside the ssh connections. `auto`, the default, does so where `tcp` fails. */
  readonly transport?: 'auto' | 'tcp' | 'ssh' | undefined;
  /** Names (`ib0`, `eth*`) or subnets of this machine's interfaces, through which the hosts join. */
  readonly includeInterfaces?: readonly string[] | undefined;
  readonly excludeInterfaces?: readonly string[] | undefined;
  /** The ports on which daemons listen, such as `5000-5099`. */
  readonly ports?: string | undefined;
  /** Turns on the daemons' logs, which arrive as `log` events. */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error' | undefined;
}

/** `inherit` is this process's own stream. A stream that you give is left open. */
export type Destination = 'inherit' | 'ignore' | Writable;

export interface StreamOptions {
  /** By default `inherit`. The `output` event gets the ranks' output in any case. */
  readonly stdout?: Destination | undefined;
  readonly stderr?: Destination | undefined;
  /** What the ranks read. By default nothing. */
  readonly stdin?: 'inherit' | 'ignore' | Uint8Array | Readable | undefined;
  /** `--stdin`: the rank that reads it (0). */
  readonly stdinTo?: number | 'all' | undefined;
  /** `--output`: what starts each line. `job` is `[1,0]<stdout>: `, `rank` is `[0]<stdout>: `, and `short` is `[0] `. */
  readonly tag?: 'job' | 'rank' | 'detailed' | 'fullname' | 'short' | 'xml' | undefined;
  readonly timestamp?: boolean | undefined;
  readonly mergeStderr?: boolean | undefined;
  /** Passes unfinished lines on at once. */
  readonly raw?: boolean | undefined;
  /** Also writes each rank's output to `FILE.JOB.RANK.out` and `.err`. */
  readonly outputFile?: string | undefined;
  /** `outputFile` is the whole name before `.out` and `.err`, in which `%r` is the rank and `%h` its host. */
  readonly outputPattern?: boolean | undefined;
  /** Also writes each rank's output to `DIR/JOB/rank.RANK/stdout` and `stderr`. */
  readonly outputDir?: string | undefined;
  /** Makes C programs write each line as it ends. By default, only if `stdout` is a terminal. */
  readonly lineBuffered?: boolean | undefined;
  /** `--events`: a file for the events, as JSON lines. */
  readonly eventsFile?: string | undefined;
}

export interface DvmOptions {
  /** Runs the job on the DVM with this contact file, or with `search` on the user's only one. */
  readonly dvm?: string | undefined;
  /**
   * Leaves the job to the DVM, or without one to daemons of its own, which end with it. The result comes at once, with
   * the outcome `detached` and the job's number.
   */
  readonly detach?: boolean | undefined;
  /** `--contact`: for a job that is not on a DVM, where to write the file that `radixctl` takes as `--dvm`. */
  readonly contactFile?: string | undefined;
  /** If false (`--no-queue`), a job that cannot start at once fails with status 125, and does not wait for slots. */
  readonly queue?: boolean | undefined;
}

export interface RecoveryOptions {
  /**
   * When a rank fails or is lost: stop the job, let the others go on, start that rank again, or start all again.
   * By default `restart` with `tasks` or `retries`, `continue` if `success` is not `all`, and otherwise `abort`.
   */
  readonly onFailure?: 'abort' | 'continue' | 'restart' | 'restart-all' | undefined;
  /** Whose exit 0 makes the job a success (`all`). A number names a rank. */
  readonly success?: 'all' | 'any' | number | undefined;
  /** `ulfm` tells Open MPI 5 ranks of dead peers and lets them go on. It makes `continue` the default policy. */
  readonly withFt?: 'ulfm' | 'no' | undefined;
  /** The job's time limit. By default, and with 0, it has none. */
  readonly timeoutMs?: number | undefined;
  /** The time limit of one attempt of a rank. By default, and with 0, it has none. */
  readonly rankTimeoutMs?: number | undefined;
  /**
   * The job is hung when for this long no rank has written output or beaten, and so is a rank that has beaten once
   * when it has not for this long. By default, and with 0, nothing counts as hung.
   */
  readonly hangTimeoutMs?: number | undefined;
  /** Before a time limit stops ranks, a `state-report` event says where they are. A hang always gets one. */
  readonly reportStateOnTimeout?: boolean | undefined;
  /** The same, with the ranks' stack traces, for hangs too. */
  readonly getStackTraces?: boolean | undefined;
  /** The time from SIGTERM to SIGKILL (5 s). Raise it for ranks that save their state when told to stop. */
  readonly graceMs?: number | undefined;
  /** Restarts for lost hosts, dead daemons, preemption and hangs (3). */
  readonly maxRestarts?: number | undefined;
  /** Restarts for the program's own failures (0). */
  readonly retries?: number | undefined;
  /** The exit statuses that are worth a retry. By default all but 126 and 127. */
  readonly retryOn?: readonly number[] | undefined;
  /** How far `restart-all` may shrink the job when hosts run out. By default not at all. */
  readonly minRanks?: number | undefined;
  /** A job that has shrunk starts again at a larger size when hosts are back. That costs no restart. */
  readonly regrow?: boolean | undefined;
  /** The job gives up once it has lost more hosts than this. */
  readonly maxHostFailures?: number | undefined;
  /** The pause before the first restart (250 ms). It doubles with each further one. */
  readonly backoffMs?: number | undefined;
  /** `--fresh-dir`: a directory to move aside before a rank starts again. `{rank}` stands for its number. */
  readonly freshDir?: string | undefined;
  /** `--mem`: each rank's memory, by which it is placed and past which it is killed. */
  readonly memoryBytes?: number | undefined;
  /** `--mem-factor`: a rank that was killed for memory is retried with this many times as much. */
  readonly memoryFactor?: number | undefined;
  /** Each rank or task gets this many GPUs that no other has, in `CUDA_VISIBLE_DEVICES` or its AMD counterpart. */
  readonly gpusPerRank?: number | undefined;
  /** How many hosts, from the end of the list, are kept for ranks that lose theirs. */
  readonly spares?: number | undefined;
  /** How long ranks wait for a host before the job shrinks or fails (30 s). */
  readonly hostWaitMs?: number | undefined;
  /** `ordered` (the default), `random`, `cycle`, `ranked`, a selector, or the path of a module that exports one. */
  readonly hostSelect?: string | HostSelector | undefined;
  /** `ordered` (the default), `random`, `cycle`, or names of groups with commas between them. */
  readonly groupSelect?: string | undefined;
  /** Hosts that report a higher load average for each core are not chosen. */
  readonly maxLoad?: number | undefined;
  /** `--min-free-mem`: hosts that report less free memory are not chosen. */
  readonly minFreeMemoryBytes?: number | undefined;
  /** After this many preemptible hosts are lost, ranks and tasks start only on the others. */
  readonly preemptibleTries?: number | undefined;
  /**
   * Shell commands to spread over the slots, or a file with one on each line. With a `command` they are values
   * instead, and it runs once for each, with the value in place of `{}`.
   */
  readonly tasks?: string | readonly string[] | undefined;
  /** `--colsep`: a regular expression that splits those values into columns, for `{1}`, `{2}` and so on. */
  readonly columnSeparator?: string | undefined;
  /**
   * The shell that runs every task, with any options, as in `bash -o pipefail`. By default that is `/bin/sh`, and
   * `bash` for a task that uses its syntax.
   */
  readonly shell?: string | undefined;
  /** A file that records the tasks that are done, so that a later run can skip them. */
  readonly journal?: string | undefined;
  /** Faults to cause, such as `daemon:node3@5s`, `rank@1m` and `seed=7`. */
  readonly chaos?: readonly string[] | undefined;
}

export interface LaunchOptions
  extends ProgramOptions,
    PlacementOptions,
    OverlayOptions,
    StreamOptions,
    DvmOptions,
    RecoveryOptions {
  /** Several programs in one job, in place of `command`. The program options beside it are their defaults. */
  readonly programs?: readonly ProgramOptions[] | undefined;
  /** Files and folders to send to the hosts. Without `cwd`, the ranks start among them. */
  readonly preloadFiles?: readonly string[] | undefined;
  /** Cancels the job, as SIGTERM would. */
  readonly signal?: AbortSignal | undefined;
}
