// The request to start a daemon, and its result.

/** Where a daemon is to run. */
export interface TargetHost {
  /** The name that the agent knows it by, and that ranks see as `RADIXRUN_HOST`. An IPv6 address has no brackets. */
  readonly name: string;
  readonly user?: string | undefined;
  /** The port to log in at. */
  readonly port?: number | undefined;
  /** For a host that is probably down: how long to wait for it to take the connection, if the agent can tell. */
  readonly connectTimeoutMs?: number | undefined;
  /** Whether its daemon is started directly, as a child of this process. */
  readonly local: boolean;
}

export interface DaemonRequest {
  /** The daemon's rank, which must be absent from the overlay. */
  readonly rank: number;
  readonly host: TargetHost;
}

/**
 * - `unreachable`: the agent could not connect or log in. A job may start without such a host.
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
  /** What the agent and the host printed. */
  readonly output: string;
}

/** `up` means that the daemon has joined the overlay and serves jobs. */
export type StartResult =
  { readonly state: 'up'; readonly pid: number; readonly address: string } | StartFailure;
