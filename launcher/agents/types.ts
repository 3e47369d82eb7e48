import type { OverlayOptions } from '../options/launch-options.ts';
import type { DvmOrder } from '../../daemon/launched/protocol.ts';

/** Where a daemon is to run. */
export interface Target {
  /** The name that ssh or Slurm knows, and that ranks see as `RADIXRUN_HOST`. An IPv6 address has no brackets. */
  readonly name: string;
  readonly user?: string | undefined;
  /** The port of its sshd. */
  readonly port?: number | undefined;
  /** On this machine, so that its daemon starts without ssh or Slurm. */
  readonly local: boolean;
}

export interface DaemonRequest {
  /** The daemon's rank, which must be absent from the overlay. */
  readonly rank: number;
  readonly host: Target;
}

/** How a new daemon finds the overlay. */
export interface Rendezvous {
  readonly secret: string;
  /** Members' addresses, as `Daemon.address` gives them. A loopback address stands for this machine. */
  readonly contacts: readonly string[];
  /** The addresses of the machine that loopback stands for, if that is not this one. */
  readonly launcherHosts?: readonly string[] | undefined;
  readonly dvm?: DvmOrder;
}

/**
 * - `unreachable`: ssh could not connect or log in (its status 255).
 * - `timeout`: the daemon was not up within the launch timeout.
 * - `no-node`: the host has no Node, or only one that is too old.
 * - `cancelled`: the caller gave up first.
 */
export type StartFailureKind = 'unreachable' | 'timeout' | 'no-node' | 'cancelled' | 'other';

export interface StartFailure {
  readonly state: 'failed';
  readonly kind: StartFailureKind;
  /** For people, on several lines: the host, what went wrong, `output`, and what to try. */
  readonly message: string;
  /** What ssh, srun and the host printed, whole. */
  readonly output: string;
}

export interface HostFailure {
  readonly host: string;
  readonly message: string;
}

/** `up` means that the daemon has joined the overlay and serves jobs. */
export type StartResult =
  { readonly state: 'up'; readonly pid: number; readonly address: string } | StartFailure;

/** The user's options that say how hosts are reached and their daemons started. */
export type HostAccess = Omit<OverlayOptions, 'radix' | 'strategy' | 'keepalive'>;

export interface StarterOptions extends HostAccess {
  /** No host is or will be remote, so the daemons listen on loopback only. */
  readonly thisMachineOnly: boolean;
  /** Gets each line that a daemon prints once it is up: its logs, or its last words. */
  readonly onOutput?: ((request: DaemonRequest, line: string) => void) | undefined;
  /** Gets the ranks that are still starting whenever they change, or none while others wait for a turn. */
  readonly onLastStarting?: ((ranks: readonly number[]) => void) | undefined;
}

/** Starts daemons on hosts, at launch and at any time later. */
export interface DaemonStarter {
  /** Spread these into the options of daemon 0's `Daemon.start`, so that the hosts can reach it. */
  readonly listenOptions: { readonly listen: string; readonly advertise: string };
  /** Gives one promise for each request, in order. None rejects, and each settles within the launch timeout of its turn. */
  start(
    requests: readonly DaemonRequest[],
    rendezvous: Rendezvous,
    signal?: AbortSignal,
  ): Promise<StartResult>[];
  /** The overlay lost this daemon: ends its ssh, or its process if it is local, so that `close` does not wait for it. */
  abandon(rank: number): void;
  /** Call once the overlay has ended. Cancels starts, gives the daemons a moment to exit, and ends what is left. */
  close(): Promise<void>;
  /** Instead of `close`: lets the daemons live on, and this process exit. */
  detach(): void;
}
