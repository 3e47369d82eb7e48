// The public types of radixrun/cluster.

import type { OverlayError } from '../errors.ts';
import type { OverlayOptions } from '../overlay/options.ts';
import type { CallOptions, Warning } from '../overlay/types.ts';

/** Describes a service to the compiler: each topic's payload, each method as a function, and the members' `meta`. */
export interface ClusterTypes {
  readonly topics?: object;
  readonly methods?: object;
  readonly meta?: unknown;
}

// oxlint-disable-next-line no-explicit-any -- a service that states no types must compile without casts
type Untyped = any;

export type TopicsOf<T> = T extends { readonly topics: infer Topics } ? Topics : Record<string, Untyped>;
export type MethodsOf<T> = T extends { readonly methods: infer Methods }
  ? Methods
  : Record<string, (payload: Untyped) => Untyped>;
export type MetaOf<T> = T extends { readonly meta: infer Meta } ? Meta : Untyped;
export type PayloadOf<Method> = Method extends (payload: infer Payload) => unknown ? Payload : never;
export type AnswerOf<Method> = Method extends (payload: never) => infer Answer ? Awaited<Answer> : never;

/** What every replica is told, whether it is real or simulated. */
export interface ReplicaOptions<Meta = unknown>
  extends Omit<OverlayOptions, 'size' | 'companion' | 'countersStartAt'> {
  /** Addresses of replicas. One may be this replica, be down, or be a name with many addresses. */
  readonly seeds: readonly string[];
  /** How many replicas there are. So many must be in touch to found the cluster. By default, the number of seeds. */
  readonly expect?: number | undefined;
  /** No two living replicas have the same. By default, the host's name. */
  readonly name?: string | undefined;
  /** A payload that all members see in `members`. */
  readonly meta?: Meta;
  /** When the first join gives up: after 5 minutes by default. Later ones never do. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface ClusterMember<Meta = unknown> {
  readonly name: string;
  readonly rank: number;
  readonly address: string;
  readonly meta: Meta;
}

export interface ClusterEvents<Meta = unknown> {
  /** The list is empty while this replica is out of the cluster. */
  members: [members: readonly ClusterMember<Meta>[]];
  warning: [warning: ClusterWarning];
}

export interface ClusterWarning extends Omit<Warning, 'code'> {
  /** `COMMANDS_LOST`: the cluster has formed again, and its state may lack commands that were confirmed. */
  readonly code: Warning['code'] | 'COMMANDS_LOST';
}

export interface ClusterClosure {
  /** Absent if `close` was called. */
  readonly error?: OverlayError;
}

export interface ClusterMessageInfo {
  /** The sender's name. */
  readonly from: string;
  readonly kind: 'send' | 'xcast';
}

export interface RequestOptions extends CallOptions {
  /** 30 s by default. */
  readonly timeoutMs?: number | undefined;
}

export interface RequestInfo {
  readonly from: string;
  /** Fires when the caller gives up, or is lost. */
  readonly signal: AbortSignal;
}

export interface MachineDefinition<State, Command, Result> {
  initial(): State;
  /** Changes the state in place. It must do the same on every replica, and must not wait for anything. */
  apply(state: State, command: Command): Result;
  /** For a state that is no payload: `save` turns it into one, and `load` turns that back. */
  save?(state: State): unknown;
  load?(saved: Untyped): State;
}

export interface ReplicatedState<State, Command, Result> {
  /** This replica's copy, which holds confirmed commands only. It is another object after a rejoin: read it anew. */
  readonly state: State;
  /** Resolves to what `apply` returned here, once a majority has the command. An aborted one may still be applied. */
  submit(command: Command, options?: CallOptions): Promise<Result>;
  /** Resolves once `state` holds every command that was confirmed before this call. */
  sync(options?: CallOptions): Promise<void>;
}

export interface Leadership {
  /** Fires when this replica must stop leading. */
  readonly signal: AbortSignal;
  /** Greater than that of every earlier leader. */
  readonly token: number;
}

export interface ClusterStats {
  /** The same on all members, and another each time that the cluster forms. Undefined while this replica is out. */
  readonly overlayId: string | undefined;
  readonly members: number;
  /** Whether this replica is a member, and enough members hold the state to confirm a command. */
  readonly hasQuorum: boolean;
  /** How often this replica has become a member. */
  readonly joins: number;
  readonly commandsApplied: number;
  readonly openSubmits: number;
  readonly openRequests: number;
  /** The leaderships that it holds. */
  readonly leading: readonly string[];
}
