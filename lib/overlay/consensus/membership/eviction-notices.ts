import type { Dialer } from '../../link/dialer.ts';
import type { Links } from '../../link/links.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import { bye } from '../../wire/messages.ts';
import type { MemberRecord, Roster } from './roster.ts';

export interface EvictionNoticesDeps extends Pick<Timekeeping, 'clock'> {
  readonly outageMs: number;
  readonly links: Pick<Links, 'leaveWord'>;
  isRoot(): boolean;
}

interface Notice {
  readonly evicted: MemberRecord;
  readonly evictedAtMs: number;
  dialer?: Dialer;
}

/**
 * Tells a daemon that was evicted for its silence that it is out, before it could presume the others dead.
 *
 * It mostly finds that out by itself, from any member that it reaches. But if all whom it knows have ended meanwhile,
 * their ports go on refusing it, and only those who joined later can tell it. So in the second half of the outage
 * limit, the root calls it.
 */
export class EvictionNotices {
  readonly #deps: EvictionNoticesDeps;
  /** The oldest comes first. */
  readonly #notices = new Set<Notice>();

  constructor(deps: EvictionNoticesDeps) {
    this.#deps = deps;
  }

  /** Every member takes note, since any may be the root by then. */
  viewApplied(view: Roster): void {
    const evictedAtMs = this.#deps.clock.now();
    for (const { rank, cause } of view.deaths) {
      const evicted = view.record(rank);
      if (cause === 'silent' && evicted?.state === 'failed') this.#notices.add({ evicted, evictedAtMs });
    }
  }

  tick(): void {
    const { clock, outageMs, links } = this.#deps;
    for (const notice of this.#notices) {
      const ageMs = clock.now() - notice.evictedAtMs;
      if (ageMs < outageMs / 2) return;
      if (ageMs >= outageMs) {
        notice.dialer?.stop();
        this.#notices.delete(notice);
      } else if (this.#deps.isRoot()) notice.dialer ??= links.leaveWord(notice.evicted, bye('removed'));
    }
  }
}
