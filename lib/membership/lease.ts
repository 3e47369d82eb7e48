import type { Core } from '../core.ts';
import type { MessageOf } from '../wire/messages.ts';

type Pulse = NonNullable<MessageOf<'ping'>['pulse']>;

/**
 * What a daemon knows of its root, and whether it can be sure that it has not been evicted.
 *
 * The root sends a pulse down the tree once a period. With it each parent vouches for its child up to a
 * time: no later than it is vouched for itself, and no later than `suspectMs` after it last heard the
 * child. The root vouches no later than `suspectMs` after a majority last answered a pulse. Nobody is
 * evicted before a whole timeout of silence, which is after `leaseMs` from such a time.
 *
 * But a parent that gets its child back at the last moment vouches before the root has heard of that. So after
 * a gap the parent's word counts only from `suspectMs` on, when an eviction would have been announced.
 *
 * Without a lease a daemon may have slept through its eviction, and all that it knew may have been replaced.
 * It must then not conclude from refused connections that it is the last one left.
 */
export class Lease {
  /** The newest pulse from the parent. */
  pulse: Pulse | null = null;
  /** The parent's word alone. The root's own word to this daemon says nothing about those below it. */
  inheritedAtMs = -Infinity;
  /** The latest sign of life from the root, on the listening clock. */
  rootHeardAtMs: number;
  readonly #core: Core;
  /** The latest time that anyone has vouched for, and the latest that counts. */
  #vouchedAtMs = -Infinity;
  #assuredAtMs = -Infinity;
  /** A root has only just heard from a daemon that joins or enters its term. */
  #enteredAtMs: number;
  #probationEndsAtMs = -Infinity;

  constructor(core: Core) {
    this.#core = core;
    this.rootHeardAtMs = core.clock.now();
    this.#enteredAtMs = core.loop.runtime.now();
  }

  get valid(): boolean {
    return this.#lastsFrom(this.#assuredAtMs);
  }

  /** Weaker than `valid`: it may be evicted at this very moment, but was not a moment ago. */
  get inTouch(): boolean {
    return this.#lastsFrom(this.#vouchedAtMs);
  }

  get rootQuietMs(): number {
    return this.#core.clock.now() - this.rootHeardAtMs;
  }

  heardRoot(): void {
    this.rootHeardAtMs = this.#core.clock.now();
  }

  enterTerm(): void {
    this.heardRoot();
    this.#enteredAtMs = this.#core.loop.runtime.now();
    this.#probationEndsAtMs = -Infinity;
  }

  /** Takes the root's own word. */
  renew(vouchedAtMs: number | null): void {
    this.#assuredAtMs = Math.max(this.#assuredAtMs, vouchedAtMs ?? -Infinity);
    this.#vouchedAtMs = Math.max(this.#vouchedAtMs, this.#assuredAtMs);
  }

  /** Takes the parent's heartbeat. Returns whether the children need to hear of it. */
  inherit(pulse: Pulse | null, vouchedAtMs: number | null): boolean {
    const gainedMs = (vouchedAtMs ?? -Infinity) - this.inheritedAtMs;
    if (gainedMs > 0) this.#takeParentsWord(vouchedAtMs as number);
    const isNew =
      pulse !== null && (this.pulse === null || (pulse[0] - this.pulse[0] || pulse[1] - this.pulse[1]) > 0);
    if (isNew) {
      this.pulse = pulse;
      this.heardRoot();
    }
    return isNew || gainedMs > this.#core.timing.graceMs;
  }

  #takeParentsWord(vouchedAtMs: number): void {
    const { loop, timing, root } = this.#core;
    const nowMs = loop.runtime.now();
    const gapMs = nowMs - Math.max(this.#vouchedAtMs, this.#enteredAtMs);
    if (gapMs > timing.suspectMs) this.#probationEndsAtMs = nowMs + timing.suspectMs;
    this.inheritedAtMs = vouchedAtMs;
    this.#vouchedAtMs = Math.max(this.#vouchedAtMs, vouchedAtMs);
    if (root || vouchedAtMs >= this.#probationEndsAtMs) this.renew(vouchedAtMs);
  }

  #lastsFrom(vouchedAtMs: number): boolean {
    const { loop, timing, clock } = this.#core;
    return (
      timing.leaseMs === Infinity || clock.suspended || loop.runtime.now() < vouchedAtMs + timing.leaseMs
    );
  }
}
