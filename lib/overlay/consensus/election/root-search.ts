import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Identity, PeerRole, Survivors } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { MemberRecord } from '../membership/roster.ts';
import type { Poll, PolledPeer } from './poll.ts';
import type { RootWatch } from './root-watch.ts';

/** For each daemon that is slow to answer, this many more are called at once, so that a dead rack is passed quickly. */
const WIDENING = 3;

/**
 * - `someone`: the root answers, or a member does that comes before this one in the succession.
 * - `waiting`: some calls have had no answer yet.
 * - `myself`: all who come before this daemon are gone, silent or without a majority, so it should stand for election.
 * - `cut-off`: the root is out of reach, and nobody who answers has a majority.
 * - `nobody`: there is no root, and nobody who could become one.
 */
export type Finding = 'someone' | 'waiting' | 'myself' | 'cut-off' | 'nobody';

export interface RootSearchDeps extends Pick<Timekeeping, 'loop' | 'timing'> {
  readonly self: Identity;
  readonly survivors: Survivors;
  readonly log: Pick<Log, 'tip'>;
  readonly rootWatch: Pick<
    RootWatch,
    'lost' | 'rootIsIsolated' | 'heard' | 'notePulse' | 'noteDeparted' | 'notePresent'
  >;
  readonly poll: Pick<Poll, 'want'>;
  readonly lifelines: { readonly everHeld: boolean };
  role(): PeerRole;
}

/** Finds out who should be the root. It calls the root and then its heirs in order, and stops at the first that answers. */
export class RootSearch {
  readonly #deps: RootSearchDeps;

  constructor(deps: RootSearchDeps) {
    this.#deps = deps;
  }

  step(): Finding {
    if (this.#deps.survivors !== 'root') return this.#walkSuccession();
    const { link, departure } = this.#callRoot();
    if (departure) return 'nobody';
    if (!link.silent || !this.#deps.rootWatch.lost) return 'someone';
    // A root that was killed just as this daemon joined has left it no lifeline, and so no proof to wait for.
    return link.refused && !this.#deps.lifelines.everHeld ? 'nobody' : 'cut-off';
  }

  #callRoot(): PolledPeer {
    const { log, poll, rootWatch } = this.#deps;
    const root = poll.want(log.tip.root);
    if (root.departure) rootWatch.noteDeparted();
    if (root.status?.role === 'root') {
      rootWatch.heard(root.link.heardAtMs);
      rootWatch.notePulse(root.status.pulse);
      rootWatch.notePresent();
    }
    return root;
  }

  #walkSuccession(): Finding {
    const { log, self, poll, timing, loop, rootWatch } = this.#deps;
    const role = this.#deps.role();
    let passedSelf = false;
    /** How many new calls may be waiting at once, how many are, and how many calls are undecided in all. */
    let width = 1;
    let fresh = 0;
    let undecided = 0;
    for (const rank of log.tip.succession) {
      if (rank === self.rank) {
        if (role === 'member') return fresh > 0 ? 'waiting' : 'myself';
        passedSelf = true;
        continue;
      }
      const isRoot = rank === log.tip.root.rank;
      const { link, departure, status } = isRoot
        ? this.#callRoot()
        : poll.want(log.tip.member(rank) as MemberRecord);
      if (status?.outnumbered || (isRoot && status?.role === 'root' && rootWatch.rootIsIsolated)) continue;
      if (status?.role === 'root' || status?.role === 'member')
        return status.isolated && rootWatch.lost ? 'cut-off' : 'someone';
      // When many leave together, the first of them searches for all.
      if (status?.role === 'leaving' && role === 'leaving' && !passedSelf) return 'someone';
      if (departure && !isRoot) loop.mark('heir-passed-over');
      if (departure || status || link.silent) continue;
      undecided++;
      const isSlow = link.everHeard ? !link.responsive : link.refused || link.ageMs >= timing.graceMs / 2;
      if (isSlow) width += WIDENING;
      else if (++fresh >= width) return 'waiting';
    }
    if (undecided > 0) return 'waiting';
    return rootWatch.rootIsIsolated ? 'cut-off' : 'nobody';
  }
}
