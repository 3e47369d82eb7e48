import type { OverlayControl } from './control.ts';
import type { RoutingTree } from './consensus/tree.ts';
import { Core, type CoreHost } from './core.ts';
import { assert, messageOf, OverlayError } from '../errors.ts';
import { LIMITS } from './limits.ts';
import { Channel } from './link/channel.ts';
import { Log } from './consensus/log/log.ts';
import { Loop } from './link/loop.ts';
import { Joiner, type Welcome } from './consensus/membership/joiner.ts';
import { Roster, type Slot } from './consensus/membership/roster.ts';
import {
  checkJoinOptions,
  type JoinOptions,
  type OverlayOptions,
  resolveSettings,
  resolveStrategy,
  type Settings,
} from './options.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../promises.ts';
import { type RingOptions, ringStrategy } from './messaging/reliable/ring.ts';
import type { Connection, ConnectionListener, Runtime, Timer } from '../runtime.ts';
import type { Closure } from './types.ts';
import type { Message } from './wire/messages.ts';
import { WireError } from './wire/codec.ts';

const DEFAULT_JOIN_TIMEOUT_MS = 30_000;

export interface EngineIdentity {
  /** Random, and so different for every daemon that ever starts. */
  readonly nonce: string;
  /** The address that the others dial. `localHost` is this end of the connection to a contact. */
  address(localHost: string | undefined): string;
}

interface Joining {
  readonly options: JoinOptions;
  readonly contacts: Set<string>;
  readonly settlement: Deferred<void>;
  readonly deadline: Timer;
  joiner?: Joiner;
  attempts: number;
}

/** The life of one daemon, on any runtime: it founds or joins an overlay, takes connections, and ends. */
export class Engine implements OverlayControl {
  emit: CoreHost['emit'] = () => {};
  readonly #loop: Loop;
  readonly #identity: EngineIdentity;
  readonly #closed = deferred<Closure>();
  readonly #reachedAt = new Map<string, string>();
  #core: Core | undefined;
  #joining: Joining | undefined;
  #over = false;

  constructor(runtime: Runtime, identity: EngineIdentity) {
    this.#loop = new Loop(runtime, (error) => this.fail(error));
    this.#identity = identity;
  }

  get closed(): Promise<Closure> {
    return this.#closed.promise;
  }

  get core(): Core {
    assert(this.#core, 'a daemon is used only after it has founded or joined an overlay');
    return this.#core;
  }

  get settings(): Settings {
    return this.core.settings;
  }

  get tree(): RoutingTree {
    return this.core.roster.tree;
  }

  get inTouch(): boolean {
    return !this.#over && this.core.lease.valid;
  }

  get repairBoundMs(): number {
    return 1.25 * this.core.timing.timeoutMs;
  }

  found(options: OverlayOptions): void {
    const settings = resolveSettings(options);
    const { nonce } = this.#identity;
    const roster = Roster.found(settings.radix, settings.size, nonce, this.#identity.address(undefined));
    const base = { term: roster.term, index: settings.countersStartAt, roster, requests: new Map() };
    this.#start(settings, new Log(this.#loop, nonce, base, settings.survivors === 'majority'), roster.root);
  }

  /** Resolves once this daemon is in the view. After a rejection it is closed. */
  async join(options: JoinOptions): Promise<void> {
    checkJoinOptions(options);
    const { signal, timeoutMs = DEFAULT_JOIN_TIMEOUT_MS } = options;
    const deadline = this.#loop.runtime.after(timeoutMs, () => {
      const account = this.#core
        ? 'the members did not confirm the new view'
        : this.#joining?.joiner?.account;
      this.fail(new OverlayError('JOIN_FAILED', `could not join within ${timeoutMs} ms (${account})`));
    });
    const settlement = deferred();
    this.#joining = { options, contacts: new Set(options.contacts), settlement, deadline, attempts: 0 };
    watchSignal(
      settlement.promise,
      signal,
      (fired) => this.#joining && this.fail(abortedError('the join', fired)),
    );
    if (signal?.aborted) this.fail(abortedError('the join', signal));
    else this.#apply(this.#joining);
    await settlement.promise;
  }

  accept(connection: Connection): ConnectionListener {
    const loop = this.#loop;
    const channel: Channel = new Channel(loop, connection, {
      message: (message) => {
        timer?.cancel();
        this.#receive(channel, message);
      },
      ended: () => timer?.cancel(),
    });
    const timer = this.#over
      ? undefined
      : loop.after(LIMITS.helloTimeoutMs, () => {
          loop.log.warn(
            { remote: channel.remote, reason: 'it said no hello' },
            'dropped a stalled connection',
          );
          channel.abort();
        });
    if (this.#over) channel.abort();
    return channel;
  }

  expectJoins(ranks: Iterable<number>): void {
    if (!this.#over) this.core.root?.admissions.expect(new Set(ranks));
  }

  setSuspended(suspended: boolean): void {
    const { clock, lease, loop, root } = this.core;
    if (this.#over || suspended === clock.suspended) return;
    clock.suspended = suspended;
    if (suspended) return;
    lease.renew(loop.runtime.now());
    root?.pulse();
  }

  fail(cause: unknown): void {
    if (this.#over) return;
    const error =
      cause instanceof OverlayError ? cause : new OverlayError('INTERNAL', messageOf(cause), { cause });
    if (this.#core && !this.#core.ending.over) this.#core.ending.stop({ reason: 'error', error });
    else this.#finish({ reason: 'error', error });
  }

  #receive(channel: Channel, message: Message): void {
    const core = this.#core;
    if (message.type === 'hello') {
      const receiver = core?.reception ?? this.#joining?.joiner;
      if (receiver) receiver.hello(channel, message);
      else channel.abort();
    } else if (message.type === 'bye') channel.close();
    else if (message.type !== 'join') throw new WireError(`a ${message.type} came before the handshake`);
    else if (core) core.reception.join(channel, message);
    else channel.abort();
  }

  /** Each attempt has a nonce of its own, so that an admission that fell through is taken for dead. */
  #apply(joining: Joining): void {
    const { rank = null, strategy } = joining.options;
    joining.joiner = new Joiner(this.#loop, {
      nonce: `${this.#identity.nonce}.${joining.attempts++}`,
      rank,
      strategy: strategy === undefined ? null : resolveStrategy(strategy).name,
      address: (localHost) => this.#identity.address(localHost),
      contacts: joining.contacts,
      reachedAt: this.#reachedAt,
      welcomed: (welcome) => this.#welcomed(joining.options, welcome),
      failed: (error) => this.fail(error),
    });
  }

  #welcomed({ strategy: own }: JoinOptions, { snapshot, log, channel, hello }: Welcome): void {
    const { name, parameters } = snapshot.settings.strategy;
    const builtIn = name === 'ring' ? ringStrategy((parameters ?? {}) as RingOptions) : 'ack';
    const strategy = resolveStrategy(typeof own === 'object' ? own : builtIn);
    const settings = { ...snapshot.settings, size: log.tip.size, strategy };
    this.#start(settings, log, log.tip.member(hello.to.rank) as Slot).reception.hello(channel, hello);
  }

  #start(settings: Settings, log: Log, self: Slot): Core {
    const host: CoreHost = {
      reachedAt: this.#reachedAt,
      emit: (event, value) => this.emit(event, value),
      admitted: () => this.#endJoining()?.resolve(),
      stopped: (closure, rootClosed) => this.#stopped(closure, rootClosed),
    };
    return (this.#core = new Core(this.#loop, host, settings, log, self));
  }

  #endJoining(): Deferred<void> | undefined {
    const joining = this.#joining;
    this.#joining = undefined;
    joining?.deadline.cancel();
    return joining?.settlement;
  }

  #stopped(closure: Closure, rootClosed: boolean): void {
    if (!this.#joining || closure.reason === 'error') return this.#finish(closure, rootClosed);
    this.#loop.mark('join-restarted');
    this.#loop.clear();
    this.#core = undefined;
    this.#apply(this.#joining);
  }

  /** A root that closes takes the others along by design, so their error is for callers and not for the log. */
  #finish(closure: Closure, rootClosed = false): void {
    const { reason, error } = closure;
    this.#over = true;
    this.#loop.clear();
    if (!error || rootClosed) this.#loop.log.info({ reason }, 'closed');
    else
      this.#loop.log.error(
        { reason, code: error.code, ...(error.code === 'INTERNAL' && { err: error }) },
        error.message,
      );
    this.#endJoining()?.reject(error);
    this.#closed.resolve(closure);
  }
}
