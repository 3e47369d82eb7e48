import { EventEmitter } from 'node:events';
import { callListeners } from '../emit.ts';
import { messageOf, OverlayError } from '../errors.ts';
import type { CallOptions, CloseOptions } from '../overlay/types.ts';
import { decodePayload, encodePayload } from '../overlay/wire/payload.ts';
import { abortedError, watchSignal } from '../promises.ts';
import * as v from '../valibot.ts';
import { abortSignal, checked, milliseconds, optionsObject, show } from '../validation.ts';
import type { ClusterHost } from './host.ts';
import { CLUSTER_LIMITS } from './limits.ts';
import type { Definition } from './log/machine.ts';
import type { MemberRecord } from './log/wire.ts';
import { checkClusterName, type ReplicaSettings } from './options.ts';
import { ClusterReplica } from './replica.ts';
import type {
  AnswerOf,
  ClusterClosure,
  ClusterEvents,
  ClusterMember,
  ClusterMessageInfo,
  ClusterStats,
  ClusterTypes,
  ClusterWarning,
  Leadership,
  MachineDefinition,
  MetaOf,
  MethodsOf,
  PayloadOf,
  ReplicatedState,
  RequestInfo,
  RequestOptions,
  TopicsOf,
} from './types.ts';

const aFunction = v.function('a function');
const signal = v.optional(abortSignal);
const callOptions = optionsObject({ signal });
const requestOptions = optionsObject({
  signal,
  timeoutMs: v.optional(milliseconds(1), CLUSTER_LIMITS.defaultRequestTimeoutMs),
});
const closeOptions = optionsObject({
  signal,
  timeoutMs: v.optional(milliseconds(0), CLUSTER_LIMITS.defaultCloseTimeoutMs),
});
const machineDefinition = optionsObject({
  initial: aFunction,
  apply: aFunction,
  save: v.optional(aFunction),
  load: v.optional(aFunction),
});

/** One replica of a service, real or simulated. `joinCluster` makes it. */
export class Cluster<T extends ClusterTypes = ClusterTypes> extends EventEmitter<ClusterEvents<MetaOf<T>>> {
  readonly name: string;
  readonly #replica: ClusterReplica;
  readonly #host: ClusterHost;
  readonly #unheard: ((warning: ClusterWarning) => void) | undefined;
  #members: readonly ClusterMember<MetaOf<T>>[] = [];

  private constructor(
    host: ClusterHost,
    settings: ReplicaSettings,
    unheard?: (warning: ClusterWarning) => void,
  ) {
    super();
    this.name = settings.name;
    this.#host = host;
    this.#unheard = unheard;
    this.#replica = new ClusterReplica(host, settings, {
      members: (members) => this.#membersChanged(members),
      warning: (warning) => this.#warn(warning),
    });
  }

  /** @internal `unheard` gets the warnings for which there is no listener. After a rejection the host is closed. */
  static async join<T extends ClusterTypes>(
    host: ClusterHost,
    settings: ReplicaSettings,
    unheard?: (warning: ClusterWarning) => void,
  ): Promise<Cluster<T>> {
    const { joinTimeoutMs, signal: given } = settings;
    const cluster = new Cluster<T>(host, settings, unheard);
    const replica = cluster.#replica;
    const giveUp = (): void =>
      replica.fail(
        new OverlayError('JOIN_FAILED', `could not join within ${joinTimeoutMs} ms (${replica.obstacle})`),
      );
    const timer = joinTimeoutMs < Infinity ? host.runtime.after(joinTimeoutMs, giveUp) : undefined;
    const abort = (fired: AbortSignal): void => replica.fail(abortedError('the join', fired));
    if (given?.aborted) abort(given);
    watchSignal(replica.ready, given, abort);
    await replica.ready.finally(() => timer?.cancel());
    return cluster;
  }

  /** By name. It is empty while this replica is out of the cluster. */
  get members(): readonly ClusterMember<MetaOf<T>>[] {
    return this.#members;
  }

  /** Resolves when this replica has ended: by `close`, or for an error that joining again cannot mend. */
  get closed(): Promise<ClusterClosure> {
    return this.#replica.closed;
  }

  stats(): ClusterStats {
    return this.#replica.stats();
  }

  /** As `Daemon.subscribe`. The handler stays through every rejoin. */
  subscribe<Topic extends keyof TopicsOf<T> & string>(
    topic: Topic,
    handler: (payload: TopicsOf<T>[Topic], info: ClusterMessageInfo) => unknown,
  ): () => void {
    return this.#replica.topics.subscribe(
      checkClusterName('topic', topic),
      checked('handler', aFunction, handler),
    );
  }

  /** As `Daemon.send`. It waits while this replica is out of the cluster, and so does `xcast`. */
  async send<Topic extends keyof TopicsOf<T> & string>(
    name: string,
    topic: Topic,
    payload: TopicsOf<T>[Topic],
    options?: CallOptions,
  ): Promise<void> {
    this.#checkCall('the send', options);
    await this.#replica.topics.send(
      checkClusterName('name', name),
      checkClusterName('topic', topic),
      payload,
      options,
    );
  }

  async xcast<Topic extends keyof TopicsOf<T> & string>(
    topic: Topic,
    payload: TopicsOf<T>[Topic],
    options?: CallOptions,
  ): Promise<void> {
    this.#checkCall('the xcast', options);
    await this.#replica.topics.xcast(checkClusterName('topic', topic), payload, options);
  }

  /** Answers the requests for a method, until the function that it returns is called. */
  respond<Method extends keyof MethodsOf<T> & string>(
    method: Method,
    handler: (
      payload: PayloadOf<MethodsOf<T>[Method]>,
      info: RequestInfo,
    ) => AnswerOf<MethodsOf<T>[Method]> | PromiseLike<AnswerOf<MethodsOf<T>[Method]>>,
  ): () => void {
    return this.#replica.responder.respond(
      checkClusterName('method', method),
      checked('handler', aFunction, handler),
    );
  }

  /** Resolves to the handler's result. Rejects with its error, with PEER_FAILED, or with TIMED_OUT. */
  async request<Method extends keyof MethodsOf<T> & string>(
    name: string,
    method: Method,
    payload?: PayloadOf<MethodsOf<T>[Method]>,
    options: RequestOptions = {},
  ): Promise<AnswerOf<MethodsOf<T>[Method]>> {
    const { timeoutMs, signal: given } = checked('the options of request', requestOptions, options);
    this.#checkCall('the request', given && { signal: given });
    const [to, called] = [checkClusterName('name', name), checkClusterName('method', method)];
    return (await this.#replica.caller.request(to, called, payload, timeoutMs, given)) as AnswerOf<
      MethodsOf<T>[Method]
    >;
  }

  /** Runs a state machine that every replica runs. Its state has caught up with what this replica knows to be confirmed. */
  async replicate<State, Command, Result>(
    name: string,
    definition: MachineDefinition<State, Command, Result>,
  ): Promise<ReplicatedState<State, Command, Result>> {
    const { submits, state } = this.#replica;
    this.#checkCall('replicate', undefined);
    checked('the definition', machineDefinition, definition);
    if (!definition.save !== !definition.load)
      throw new OverlayError('BAD_ARGUMENT', 'save and load must be given together');
    const machine = state.machine(checkClusterName('name', name));
    if (machine.isDefined) throw new OverlayError('BAD_ARGUMENT', `${show(name)} is replicated already`);
    machine.define(definition as Definition);
    return {
      get state() {
        return machine.state as State;
      },
      submit: async (command, options) => {
        this.#checkCall('the submit', options);
        return (await submits.submit(
          name,
          encodePayload(command, CLUSTER_LIMITS.maxCommandBytes),
          options?.signal,
        )) as Result;
      },
      sync: async (options) => {
        this.#checkCall('the sync', options);
        await submits.sync(options?.signal);
      },
    };
  }

  /**
   * Runs `work` on one replica at a time, until it ends. If its signal fires first, this replica waits for another turn.
   * Settles as the work does when that ends by itself, and resolves when this replica closes.
   */
  async lead(name: string, work: (leadership: Leadership) => unknown): Promise<void> {
    this.#checkCall('lead', undefined);
    await this.#replica.lead(checkClusterName('name', name), checked('work', aFunction, work));
  }

  /** Hands leadership over, lets open submits finish, and leaves. */
  async close(options: CloseOptions = {}): Promise<void> {
    const { timeoutMs, signal: given } = checked('the options of close', closeOptions, options);
    await this.#replica.leave(timeoutMs, given);
    await this.closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #checkCall(what: string, options: CallOptions | undefined): void {
    this.#replica.membership.checkOpen();
    const given =
      options === undefined ? undefined : checked(`the options of ${what}`, callOptions, options).signal;
    if (given?.aborted) throw abortedError(what, given);
  }

  #membersChanged(records: readonly MemberRecord[]): void {
    const members = records.map(({ name, rank, address, meta }) => ({
      name,
      rank,
      address,
      meta: decodePayload(meta) as MetaOf<T>,
    }));
    this.#members = Object.freeze(members.sort((a, b) => (a.name < b.name ? -1 : 1)));
    this.#emitSafely('members', this.#members);
  }

  #warn(warning: ClusterWarning): void {
    if (warning.code === 'COMMANDS_LOST')
      this.#host.runtime.log.warn({ code: warning.code }, warning.message);
    if (this.listenerCount('warning') === 0) this.#unheard?.(warning);
    this.#emitSafely('warning', warning);
  }

  #emitSafely(event: keyof ClusterEvents, value: unknown): void {
    const failed = (cause: unknown): void => {
      const message = `a listener for ${event} failed: ${messageOf(cause)}`;
      this.#host.runtime.log.warn({ code: 'HANDLER_FAILED' }, message);
      if (event !== 'warning') this.#warn({ code: 'HANDLER_FAILED', message, cause });
    };
    callListeners(this, (this as EventEmitter).rawListeners(event), value, failed);
  }
}
