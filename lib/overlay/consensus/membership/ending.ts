import { checkSignal } from '../../../arguments.ts';
import type { Core } from '../../core.ts';
import { abortedError } from '../../../promises.ts';
import type { CallOptions, Closure } from '../../types.ts';
import { type Bye, bye } from '../../wire/messages.ts';
import { closedError, evicted, outnumbered, rootLost } from './closures.ts';
import { Departure } from './departure.ts';

/** Every way in which an incarnation ends: it leaves, is evicted, is outnumbered or loses its root. */
export class Ending {
  /** Set from the call of `close` on. */
  departure: Departure | undefined;
  readonly #core: Core;
  #decision: { readonly closure: Closure; readonly lastWord: Bye | undefined } | undefined;
  #closure: Closure | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  get decided(): boolean {
    return this.#decision !== undefined;
  }

  get over(): boolean {
    return this.#closure !== undefined;
  }

  /** Throws unless a caller may start something new. */
  checkCall(what: string, options?: CallOptions): void {
    if (this.#closure || this.departure) throw closedError(this.#closure ?? { reason: 'closed' });
    const signal = options?.signal;
    checkSignal(signal);
    if (signal?.aborted) throw abortedError(what, signal);
  }

  leave(timeoutMs: number): void {
    if (this.over || this.departure) return;
    this.departure = new Departure(this.#core, timeoutMs);
    const error = closedError({ reason: 'closed' });
    this.#core.fences.fail(error);
    this.#core.questions.fail(error);
  }

  concede(): void {
    this.decide(outnumbered(), bye('outnumbered', this.#core.self.nonce));
  }

  /** There is no root, and nobody who could become one. */
  giveUp(): void {
    const { log, voter, settings } = this.#core;
    const { root } = log.tip;
    const news = bye(voter.rootOut === root.nonce ? 'root-lost' : 'root-silent', root.nonce);
    this.decide(rootLost(root), settings.survivors === 'root' ? news : bye('dissolved'));
  }

  hearBye(message: Bye): void {
    const { reason, leader } = message;
    const { voter, lease, clock, timing, log, role } = this.#core;
    const { timeoutMs, graceMs } = timing;
    const { root } = log.tip;
    const ofMyRoot = role !== 'root' && leader === root.nonce;
    const rootHasEnded = reason === 'root-lost' || reason === 'root-closed';
    const rootLooksLost = reason === 'root-silent' && lease.rootQuietMs >= timeoutMs - graceMs;
    if (reason === 'removed') this.decide(evicted(timeoutMs, clock.recentPauseMs()));
    else if (reason === 'dissolved' && role === 'leaving') this.decide({ reason: 'closed' }, message);
    else if ((rootHasEnded || rootLooksLost) && ofMyRoot) this.decide(rootLost(root), message);
    else if (reason === 'outnumbered' && leader === voter.backed && voter.rootLost)
      this.decide(outnumbered());
    // The root's own links say nothing of this daemon's, which may reach a majority.
    else if (reason === 'outnumbered' && ofMyRoot) voter.rootOut = voter.conceded = leader;
  }

  /** The first decision stands. The daemon stops in `step`. */
  decide(closure: Closure, lastWord?: Bye): void {
    this.#decision ??= { closure: this.departure?.leaving ? { reason: 'closed' } : closure, lastWord };
    this.#core.loop.wake();
  }

  /** Runs last in a turn, so that the entries that came before the news still take effect. */
  step(): void {
    const { log, voter } = this.#core;
    if (this.#decision && (!log.due || voter.frozen))
      this.stop(this.#decision.closure, this.#decision.lastWord);
  }

  stop(closure: Closure, lastWord?: Bye): void {
    if (this.over) return;
    this.#closure = closure;
    const { calls, answers, streams, xcasts, fences, questions, host } = this.#core;
    // One that does not answer was not counted on this side, and may yet be part of a majority.
    const wordFor = (responsive: boolean): Bye | undefined =>
      responsive || lastWord?.reason !== 'outnumbered' ? lastWord : undefined;
    for (const call of calls) call.close(wordFor(call.responsive) ?? null);
    for (const answer of answers) answer.close(wordFor(answer.responsive));
    const error = closedError(closure);
    for (const part of [streams, xcasts, fences, questions]) part.fail(error);
    host.stopped(closure, lastWord?.reason === 'root-closed');
  }
}
