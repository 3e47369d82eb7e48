// A launch agent is one way of starting daemons on hosts. This file says what an agent must provide.
// launcher/daemons/daemon-starter.ts calls it, and takes care of concurrency, time limits and cleaning up.
import type { TunnelOrder } from '../../daemon/launched/order.ts';
import type { AgentCommand, AgentProcess } from './shared/agent-process.ts';
import type { BootOrder } from './shared/boot.ts';
import type { DaemonStartup } from './shared/daemon-startup.ts';
import type { DaemonRequest } from './shared/types.ts';

export interface LaunchAgent<Name extends string = string> {
  /** The value of `--launcher` that chooses it. */
  readonly name: Name;
  /** One line for the help of `--launcher`. */
  readonly help: string;
  /**
   * Where it can start daemons.
   * - `any-host`: on any host that the user names. A host that is this machine needs no agent.
   * - `allocation`: on the hosts that a scheduler has given to this job. This machine goes through the agent
   *   like the others, so that the scheduler accounts for its ranks.
   * - `this-machine`: only here, so a host's name is just a label for its daemon.
   */
  readonly scope: 'any-host' | 'allocation' | 'this-machine';
  /** Whether its daemons are a scheduler's tasks. Those are killed, and count as failed, if the job's script ends first. */
  readonly startsTasks?: boolean;
  /** Whether one process starts a batch of daemons. Otherwise each batch is a single daemon. */
  readonly startsManyAtOnce: boolean;
  /** Whether it can carry a daemon's links inside the connection that starts it. It then uses `Batch.tunnels`. */
  readonly carriesLinks?: boolean;
  /** The environment variables that it sets differently on each host. `-x '*'` does not forward them. */
  readonly hostVariables?: readonly string[];
  /** Whether to use it without `--launcher`. `source` names the host source that applies to the job, if any. */
  isDefaultFor(source: string | undefined): boolean;
  /** Throws a LaunchError if it cannot work in this environment. It runs even for `--do-not-launch`. */
  checkEnvironment?(env: NodeJS.ProcessEnv): void;
  /** Runs once, before any host is contacted. Throws a LaunchError for a bad option or a missing program. */
  prepare(options: AgentOptions): StartBatch;
  /** What the user should try, given all that was printed by an attempt that did not reach its host. */
  adviceFor?(output: string): string | undefined;
}

/** The user's options that agents read. */
export interface AgentOptions {
  readonly sshAgent?: string | undefined;
  readonly sshArgs?: string | undefined;
  readonly slurmArgs?: string | undefined;
  /** With `abort`, no daemon is needed any more once one is lost. */
  readonly onFailure?: string | undefined;
  readonly remoteNode?: string | undefined;
}

/**
 * Starts the daemons of a batch. It passes each line from a host to that daemon's `readLine`, which notices
 * when the daemon is up. Before it resolves, it calls `fail` for each, which does nothing to those that are up.
 */
export type StartBatch = (batch: Batch) => Promise<void>;

export interface Batch {
  readonly daemons: readonly [DaemonStartup, ...DaemonStartup[]];
  /** What every daemon is told. The agent adds the rank. */
  readonly order: Omit<BootOrder, 'rank'>;
  /** Starts a process for this batch. It is ended for the agent once none of the batch's daemons is wanted. */
  readonly spawn: (command: AgentCommand, onLine: (line: string) => void) => AgentProcess;
  /** Absent if the daemons' links may only use the network. */
  readonly tunnels?: TunnelStarter | undefined;
}

export interface TunnelStarter {
  /** What to add to the daemon's order. */
  orderFor(request: DaemonRequest): TunnelOrder;
  /** In place of the batch's own `spawn`, for a batch of one. */
  spawn(batch: Batch, how: TunnelledSpawn): AgentProcess;
}

export interface TunnelledSpawn {
  readonly command: AgentCommand;
  readonly onLine: (line: string) => void;
  /** How to log in again without a question to the user, if that can be done. */
  readonly relogin?: {
    /** `isFresh` asks for a connection of its own. */
    argv(isFresh: boolean): string[];
    /** The boot script that runs the bridge. */
    script(): string;
    /** Whether the host has turned the user away, given the last lines that a failed login printed. */
    readonly isDenial: (output: string) => boolean;
  };
}
