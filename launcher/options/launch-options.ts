/** What `launch()` takes. Each option has a twin on the command line, named in its comment where it differs. */
import type { Readable, Writable } from 'node:stream';
import type { Keepalive, KeepaliveProfile } from '../../lib/overlay/link/keepalive.ts';
import type { DvmOptions } from '../dvm-client/options.ts';
import type { RecoveryOptions } from '../recovery/options.ts';

export interface ProgramOptions {
  /** The program and its arguments. No shell reads them. */
  readonly command?: readonly string[] | undefined;
  /** `-n`. By default, as many as the hosts have slots. */
  readonly ranks?: number | undefined;
  /** `-N`. */
  readonly ranksPerHost?: number | undefined;
  /** `--host`: words like `node1:4`, `user@node[01-16]` or `a,b`. With `hostfile`, it picks from the file. */
  readonly hosts?: string | readonly string[] | undefined;
  readonly hostfile?: string | undefined;
  /** `-x NAME=value`. */
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** `-x NAME` and `-x 'PREFIX*'`: variables of this process to pass on. `*` is all that are not about this host. */
  readonly forwardEnv?: readonly string[] | undefined;
  /** `--wdir`. Every host must have it. */
  readonly cwd?: string | undefined;
  /** Sends the program from this machine to the hosts. */
  readonly preloadBinary?: boolean | undefined;
}

export interface PlacementOptions {
  /** Daemons on this machine in place of hosts: a count, or `'N:k'` for k slots each. */
  readonly localHosts?: number | string | undefined;
  /** Hosts to leave out, written as in `hosts`. */
  readonly exclude?: string | readonly string[] | undefined;
  /** Inside a Slurm allocation, takes the hosts from the options alone. */
  readonly ignoreAllocation?: boolean | undefined;
  /** As on the command line: `slot`, `node`, `seq`, `ppr:2:node`, `socket:PE=4`, `rankfile:file=PATH`, … */
  readonly mapBy?: string | undefined;
  readonly rankBy?: string | undefined;
  readonly bindTo?: string | undefined;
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
  /** How daemons start: by default `slurm` inside an allocation, otherwise `ssh`. */
  readonly launcher?: 'ssh' | 'slurm' | 'local' | undefined;
  /** The ssh command, as shell-like words. `a : b` means the first of the two that is installed. */
  readonly sshAgent?: string | undefined;
  readonly sshArgs?: string | undefined;
  /** How many daemons may be starting at once. */
  readonly launchConcurrency?: number | undefined;
  /** How long one daemon may take to start. 0 is no limit. */
  readonly launchTimeoutMs?: number | undefined;
  /** Where to look for Node on the hosts first. */
  readonly remoteNode?: string | undefined;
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
  /** `--output`: what starts each line. `job` is `[1,0]<stdout>: `, and `rank` is `[0]<stdout>: `. */
  readonly tag?: 'job' | 'rank' | 'detailed' | 'fullname' | undefined;
  readonly timestamp?: boolean | undefined;
  readonly mergeStderr?: boolean | undefined;
  /** Passes unfinished lines on at once. */
  readonly raw?: boolean | undefined;
  /** Also writes each rank's output to `FILE.JOB.RANK.out` and `.err`. */
  readonly outputFile?: string | undefined;
  /** Also writes it to `DIR/JOB/rank.RANK/stdout` and `stderr`. */
  readonly outputDir?: string | undefined;
  /** Makes C and Python programs write each line as it ends. By default, only if `stdout` is a terminal. */
  readonly lineBuffered?: boolean | undefined;
  /** `--events`: a file for the events, as JSON lines. */
  readonly eventsFile?: string | undefined;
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
