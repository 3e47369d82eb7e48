import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Pulse } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import { isLaterPulse } from '../membership/lease.ts';
import type { Term } from './term.ts';

export interface RootWatchDeps extends Pick<Timekeeping, 'clock' | 'timing'> {
  readonly log: Pick<Log, 'tip'>;
  readonly term: Pick<Term, 'frozen'>;
  isRoot(): boolean;
}

/** What one daemon believes about the root of its newest view: when it was last heard, and whether it is lost. */
export class RootWatch {
  readonly #deps: RootWatchDeps;
  /** On the listening clock. */
  #heardAtMs: number;
  #departed: string | null = null;
  #conceded: string | null = null;
  #pulse: Pulse | null = null;

  constructor(deps: RootWatchDeps) {
    this.#deps = deps;
    this.#heardAtMs = deps.clock.now();
  }

  get quietMs(): number {
    return this.#deps.clock.now() - this.#heardAtMs;
  }

  /** The nonce of the last root that was found to be dead, leaving or deposed. A newer view may name another. */
  get departed(): string | null {
    return this.#departed;
  }

  /** Whether it is the present root that has departed. */
  get hasDeparted(): boolean {
    return this.#departed === this.#deps.log.tip.root.nonce;
  }

  /** The root lives, but says that it has no majority. */
  get rootIsIsolated(): boolean {
    return this.#pulse?.isolated === true && this.#pulse.term === this.#deps.log.tip.term;
  }

  /**
   * True once this daemon has lost the root. It votes only then, so one bad link cannot depose a root that the others
   * hear.
   */
  get lost(): boolean {
    const { term, timing } = this.#deps;
    if (this.#deps.isRoot()) return false;
    return term.frozen || this.hasDeparted || this.rootIsIsolated || this.quietMs >= timing.timeoutMs;
  }

  /**
   * How long another member may be presumed to have been silent already, when it is first called in a search for a
   * root. One that fell silent together with the root need not cost a second whole timeout. It still gets half of one.
   */
  get presumedSilenceMs(): number {
    const { log, timing } = this.#deps;
    if (this.#conceded === log.tip.root.nonce || this.rootIsIsolated) return timing.timeoutMs / 2;
    return this.hasDeparted ? 0 : Math.min(this.quietMs, timing.timeoutMs / 2);
  }

  /** There was a sign of life from the root, now or at the given time on the listening clock. */
  heard(atMs = this.#deps.clock.now()): void {
    this.#heardAtMs = Math.max(this.#heardAtMs, atMs);
  }

  /** Pulses come by several ways, and only the latest counts. */
  notePulse(pulse: Pulse | null): void {
    if (pulse && isLaterPulse(pulse, this.#pulse)) this.#pulse = pulse;
  }

  noteDeparted(): void {
    this.#departed = this.#deps.log.tip.root.nonce;
  }

  /** The root has closed for lack of a majority, which means that many members had been silent to it for a timeout. */
  noteConceded(): void {
    this.noteDeparted();
    this.#conceded = this.#departed;
  }

  /** There is a new root, or the old one has answered as the root after all. */
  notePresent(): void {
    this.#departed = null;
  }
}
