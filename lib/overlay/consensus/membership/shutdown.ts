import type { Links } from '../../link/links.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Closure } from '../../types.ts';
import { type Bye, bye, type Identity, type Survivors } from '../../wire/messages.ts';
import type { RootWatch } from '../election/root-watch.ts';
import type { Term } from '../election/term.ts';
import type { Voter } from '../election/voter.ts';
import type { Log } from '../log/log.ts';
import type { Roles } from '../roles.ts';
import { closedError, evicted, outnumbered, rootLost } from './closures.ts';
import { Drain } from './drain.ts';
import type { Isolation } from './isolation.ts';

export interface ShutdownDeps extends Timekeeping {
  readonly self: Identity;
  readonly survivors: Survivors;
  readonly isolation: Pick<Isolation, 'active'>;
  readonly links: Pick<Links, 'closeAll'>;
  readonly log: Pick<Log, 'tip' | 'confirmed' | 'due' | 'last' | 'stable'>;
  readonly roles: Pick<Roles, 'current' | 'becomeLeaving'>;
  readonly term: Pick<Term, 'frozen'>;
  readonly rootWatch: Pick<RootWatch, 'lost' | 'quietMs' | 'hasDeparted' | 'noteConceded'>;
  readonly voter: Pick<Voter, 'backed'>;
  messagesDrained(): boolean;
  /** The links are closed. `rootClosed` is true if the daemon ends because its root was told to close. */
  stopped(closure: Closure, rootClosed: boolean): void;
}

/**
 * Every way in which an incarnation ends: it leaves, is evicted, is outnumbered or loses its root. The end is first
 * decided, at any point of a turn, and carried out when the entries that came before it have been applied.
 */
export class Shutdown {
  readonly #deps: ShutdownDeps;
  #drain: Drain | undefined;
  #decision: { readonly closure: Closure; readonly lastWord: Bye | undefined } | undefined;
  #closure: Closure | undefined;

  constructor(deps: ShutdownDeps) {
    this.#deps = deps;
  }

  /** True from the call of `leave` on. */
  get closing(): boolean {
    return this.#drain !== undefined;
  }

  get decided(): boolean {
    return this.#decision !== undefined;
  }

  get stopped(): boolean {
    return this.#closure !== undefined;
  }

  /** Throws CLOSED unless the user may start something new. */
  checkOpen(): void {
    if (this.#closure || this.#drain) throw closedError(this.#closure ?? { reason: 'closed' });
  }

  /** Begins a graceful close: messages drain, and then the daemon asks the root for a view without it. */
  leave(timeoutMs: number): void {
    if (this.stopped || this.closing) return;
    const { loop, roles } = this.#deps;
    this.#drain = new Drain({ ...this.#deps, isRoot: () => roles.current.kind === 'root' }, timeoutMs);
    loop.after(timeoutMs, () => this.closeNow());
    loop.wake();
  }

  /** Closes without waiting to be let go. The others see a death. */
  closeNow(): void {
    this.#decide({ reason: 'closed' });
  }

  /** This daemon has been without a majority for the outage limit. */
  concede(): void {
    this.#decide(outnumbered(), bye('outnumbered', this.#deps.self.nonce));
  }

  /** There is no root, and nobody who could become one. */
  giveUp(): void {
    const { log, rootWatch, survivors } = this.#deps;
    const { root } = log.tip;
    const news = bye(rootWatch.hasDeparted ? 'root-lost' : 'root-silent', root.nonce);
    this.#decide(rootLost(root), survivors === 'root' ? news : bye('dissolved'));
  }

  /** The overlay has a view without this daemon. If it was isolated, it has been on the losing side of a partition. */
  removed(): void {
    const { timing, clock, isolation, survivors, log } = this.#deps;
    if (!isolation.active) this.#decide(evicted(timing.timeoutMs, clock.recentPauseMs()));
    else this.#decide(survivors === 'root' ? rootLost(log.tip.root) : outnumbered());
  }

  /** Most byes end only their link. This acts on those that end the daemon too: see `bye` in wire/messages.ts. */
  hearBye(message: Bye): void {
    const { log, roles, rootWatch, timing, voter } = this.#deps;
    const { root } = log.tip;
    const isOfMyRoot = roles.current.kind !== 'root' && message.leader === root.nonce;
    const rootLooksLost = (): boolean => rootWatch.quietMs >= timing.timeoutMs - timing.graceMs;
    switch (message.reason) {
      case 'removed':
        return this.removed();
      case 'behind':
        // A member has caught up by another way since it gave its position.
        if (!log.confirmed.has(this.#deps.self)) this.removed();
        return;
      case 'dissolved':
        if (roles.current.kind === 'leaving') this.#decide({ reason: 'closed' }, message);
        return;
      case 'root-lost':
      case 'root-closed':
        if (isOfMyRoot) this.#decide(rootLost(root), message);
        return;
      case 'root-silent':
        if (rootLooksLost() && isOfMyRoot) this.#decide(rootLost(root), message);
        return;
      case 'outnumbered':
        if (message.leader === voter.backed && rootWatch.lost) this.#decide(outnumbered());
        // A root that lacks a majority says nothing about this daemon, whose own links may reach one.
        else if (isOfMyRoot) rootWatch.noteConceded();
        return;
      case 'stranger':
      case 'superseded':
      case 'released':
        return;
    }
  }

  /** Once a turn, after the turn's messages have been sent. */
  stepDrain(): void {
    if (!this.#drain?.step()) return;
    const { roles, survivors, self, loop } = this.#deps;
    // Under `survivors: 'root'` nobody can take over, so a root that closes ends the overlay.
    if (survivors === 'root' && roles.current.kind === 'root')
      this.#decide({ reason: 'closed' }, bye('root-closed', self.nonce));
    else roles.becomeLeaving();
    loop.wake();
  }

  /** Runs last in a turn, so that the entries that came before the decision still take effect. */
  stopIfDecided(): void {
    const { log, term } = this.#deps;
    if (this.#decision && (!log.due || term.frozen))
      this.stop(this.#decision.closure, this.#decision.lastWord);
  }

  /** Stops at once, whatever has been decided. */
  stop(closure: Closure, lastWord?: Bye): void {
    if (this.stopped) return;
    this.#closure = closure;
    // A peer that does not answer was not counted on this side. It may be part of a majority, and must not give up.
    this.#deps.links.closeAll((responsive) =>
      responsive || lastWord?.reason !== 'outnumbered' ? lastWord : undefined,
    );
    this.#deps.stopped(closure, lastWord?.reason === 'root-closed');
  }

  /** The first decision stands. For a daemon that is leaving, every end is the close that it asked for. */
  #decide(closure: Closure, lastWord?: Bye): void {
    const isLeaving = this.#deps.roles.current.kind === 'leaving';
    this.#decision ??= { closure: isLeaving ? { reason: 'closed' } : closure, lastWord };
    this.#deps.loop.wake();
  }
}
