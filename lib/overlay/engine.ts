import { assert, messageOf, OverlayError } from '../errors.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../promises.ts';
import type { Connection, ConnectionListener, Runtime, Timer } from '../runtime.ts';
import { Log } from './consensus/log/log.ts';
import { type JoinedState, Joiner } from './consensus/membership/joiner.ts';
import { type MemberRecord, Roster } from './consensus/membership/roster.ts';
import type { RoutingTree } from './consensus/tree.ts';
import type { OverlayControl } from './control.ts';
import { Core } from './core.ts';
import { LIMITS } from './limits.ts';
import { Channel } from './link/channel.ts';
import { Loop } from './link/loop.ts';
import type { LineListener } from './messaging/direct-lines.ts';
import type { Emit } from './notifier.ts';
import {
  checkJoinOptions,
  type JoinOptions,
  joinedSettingsOf,
  type OverlayOptions,
  resolveSettings,
  resolveStrategy,
  type Settings,
} from './options.ts';
import type { Closure } from './types.ts';
import { WireError } from './wire/codec.ts';
import type { Message } from './wire/messages.ts';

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
  readonly #loop: Loop;
  readonly #identity: EngineIdentity;
  readonly #closed = deferred<Closure>();
  readonly #reachedAt = new Map<string, string>();
  #emit: Emit = () => {};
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
    return this.core.applied.roster.tree;
  }

  get inTouch(): boolean {
    return !this.#over && this.core.consensus.lease.valid;
  }

  get leasedUntilMs(): number {
    return this.#over ? -Infinity : this.core.consensus.lease.untilMs;
  }

  get repairBoundMs(): number {
    return 1.25 * this.core.time.timing.timeoutMs;
  }

  onEvent(emit: Emit): void {
    this.#emit = emit;
  }

  found(options: OverlayOptions): void {
    const settings = resolveSettings(options);
    const { nonce } = this.#identity;
    const roster = Roster.found(settings.radix, settings.size, nonce, this.#identity.address(undefined));
    const base = { term: roster.term, index: settings.countersStartAt, roster, serials: new Map() };
    this.#start(settings, new Log(this.#loop, nonce, base, settings.survivors), roster.root);
  }

  /** Resolves once this daemon is in the view. After a rejection it is closed. */
  async join(options: JoinOptions): Promise<void> {
    checkJoinOptions(options);
    const { signal, timeoutMs = DEFAULT_JOIN_TIMEOUT_MS } = options;
    const deadline = this.#loop.runtime.after(timeoutMs, () => {
      const cause = this.#core ? 'the members did not confirm the new view' : this.#joining?.joiner?.summary;
      this.fail(new OverlayError('JOIN_FAILED', `could not join within ${timeoutMs} ms (${cause})`));
    });
    const settlement = deferred();
    this.#joining = { options, contacts: new Set(options.contacts), settlement, deadline, attempts: 0 };
    watchSignal(
      settlement.promise,
      signal,
      (fired) => this.#joining && this.fail(abortedError('the join', fired)),
    );
    if (signal?.aborted) this.fail(abortedError('the join', signal));
    else this.#tryToJoin(this.#joining);
    await settlement.promise;
  }

  /** Takes a connection that another daemon has dialled. Its first message says what it is for. */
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

  sendOnLine(rank: number, payload: unknown): void {
    if (!this.#over) this.core.lines.send(rank, payload);
  }

  listenToLines(listener: LineListener): void {
    this.core.lines.listen(listener);
  }

  expectJoins(ranks: Iterable<number>): void {
    if (!this.#over) this.core.consensus.roles.root?.admissions.expect(new Set(ranks));
  }

  setSuspended(suspended: boolean): void {
    if (!this.#over) this.core.consensus.setSuspended(suspended);
  }

  fail(cause: unknown): void {
    if (this.#over) return;
    const error =
      cause instanceof OverlayError ? cause : new OverlayError('INTERNAL', messageOf(cause), { cause });
    const shutdown = this.#core?.consensus.shutdown;
    if (shutdown && !shutdown.stopped) shutdown.stop({ reason: 'error', error });
    else this.#finish({ reason: 'error', error });
  }

  #receive(channel: Channel, message: Message): void {
    const core = this.#core;
    if (message.type === 'hello') {
      const receiver = core?.consensus.handshakes ?? this.#joining?.joiner;
      if (receiver) receiver.hello(channel, message);
      else channel.abort();
    } else if (message.type === 'bye') channel.close();
    else if (message.type !== 'join') throw new WireError(`a ${message.type} came before the handshake`);
    else if (core) core.consensus.handshakes.join(channel, message);
    else channel.abort();
  }

  /** Each try has a nonce of its own, so that the overlay takes an earlier try that it had admitted for a dead daemon. */
  #tryToJoin(joining: Joining): void {
    const { rank = null, reuseRank = false, strategy } = joining.options;
    joining.joiner = new Joiner(this.#loop, {
      nonce: `${this.#identity.nonce}.${joining.attempts++}`,
      rank,
      reuseRank,
      strategy: strategy === undefined ? null : resolveStrategy(strategy).name,
      address: (localHost) => this.#identity.address(localHost),
      contacts: joining.contacts,
      toldOf: (address) => joining.contacts.add(address),
      reached: (nonce, address) => this.#reachedAt.set(nonce, address),
      received: (state) => this.#stateReceived(joining.options, state),
      failed: (error) => this.fail(error),
    });
  }

  #stateReceived({ strategy }: JoinOptions, { snapshot, log, channel, hello }: JoinedState): void {
    const settings = joinedSettingsOf(snapshot.settings, log.tip.size, strategy);
    const core = this.#start(settings, log, log.tip.member(hello.to.rank) as MemberRecord);
    core.consensus.handshakes.hello(channel, hello);
  }

  #start(settings: Settings, log: Log, self: MemberRecord): Core {
    return (this.#core = new Core({
      loop: this.#loop,
      settings,
      log,
      self,
      reachedAt: this.#reachedAt,
      emit: (event, value) => this.#emit(event, value),
      admitted: () => this.#endJoining()?.resolve(),
      stopped: (closure, rootClosed) => this.#stopped(closure, rootClosed),
    }));
  }

  #endJoining(): Deferred<void> | undefined {
    const joining = this.#joining;
    this.#joining = undefined;
    joining?.deadline.cancel();
    return joining?.settlement;
  }

  /** A joiner can be evicted before its view is confirmed. It then starts over, and its caller never hears of that. */
  #stopped(closure: Closure, rootClosed: boolean): void {
    if (!this.#joining || closure.reason === 'error') return this.#finish(closure, rootClosed);
    this.#loop.mark('join-restarted');
    this.#loop.clear();
    this.#core = undefined;
    this.#tryToJoin(this.#joining);
  }

  /** Under `survivors: 'root'`, a root that is told to close ends the others too. That is no fault, so it is not logged as one. */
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
