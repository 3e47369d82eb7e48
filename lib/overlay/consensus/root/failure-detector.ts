import type { Links } from '../../link/links.ts';
import type { Heartbeat, OutboundLink } from '../../link/outbound-link.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Removal } from '../../wire/entries.ts';
import type { Log } from '../log/log.ts';
import { type BrokenEdge, type Status, sameEdges } from '../log/status.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';

export interface FailureDetectorDeps extends Timekeeping {
  readonly links: Pick<Links, 'dial'>;
  readonly log: Pick<Log, 'tip'>;
  readonly lease: { readonly heartbeat: Heartbeat };
  /** A suspect has promised this term, which deposes the root if it is a newer one. */
  readonly term: { raise(term: number): void };
}

/** The root's direct link to one suspect. */
interface Check {
  readonly link: OutboundLink;
  /** The broken edge that leads to this very daemon, if one does. */
  edge: BrokenEdge | undefined;
  /** It has said that it holds a view of this root's, and so no longer votes while it hears this root. */
  follows: boolean;
  /** Since when it has been answering the root while its parent could not reach it. */
  onlyRootReachesSinceMs: number | undefined;
}

/**
 * Decides who is dead. It runs only in the root, so that one daemon's bad link cannot evict another.
 *
 * Parents report the edges of the tree that do not work. The root then calls the daemons below those edges itself, and
 * removes one that is proved dead (`gone`) or does not answer for a timeout (`silent`).
 */
export class FailureDetector {
  readonly #deps: FailureDetectorDeps;
  readonly #checks = new Map<number, Check>();
  #edges: readonly BrokenEdge[] = [];
  /** Everyone below a broken edge. */
  #cutOff = new Set<number>();
  #surveyed: { roster: Roster; unreported: ReadonlySet<number> | undefined; atMs: number } | undefined;

  constructor(deps: FailureDetectorDeps) {
    this.#deps = deps;
  }

  /** How many members are being checked. */
  get checking(): number {
    return this.#checks.size;
  }

  /** The ranks that may be evicted before a lease that began now would end. */
  get suspects(): number[] {
    return [...this.#checks].flatMap(([rank, { edge }]) => (edge || this.doubts(rank) ? rank : []));
  }

  /** Given that `pulse` has come back from the tree: whether this member has had it, or a direct ping no older. */
  reached(rank: number, pulse: number): boolean {
    const isInTree = !this.#cutOff.has(rank) && this.#hasReported(rank);
    const check = this.#checks.get(rank);
    return isInTree || (check?.follows === true && check.link.answeredPingAtMs >= pulse);
  }

  /** Whether this member is being checked, and does not answer the root either. */
  doubts(rank: number): boolean {
    const link = this.#checks.get(rank)?.link;
    return link !== undefined && link.quietMs >= this.#deps.timing.suspectMs;
  }

  ping(): void {
    for (const { link } of this.#checks.values()) link.ping();
  }

  /**
   * Opens and closes checks to match the status of the whole tree, and returns those found dead. `unreported` is the
   * members that the status says nothing of, or undefined if it is too early to tell.
   */
  review(status: Pick<Status, 'edges'>, unreported: ReadonlySet<number> | undefined): Removal[] {
    const { log, clock, timing } = this.#deps;
    const now = { roster: log.tip, unreported, atMs: clock.now() };
    const last = this.#surveyed;
    const same =
      last?.roster === now.roster && last.unreported === unreported && sameEdges(status.edges, this.#edges);
    // A survey takes time for each daemon that is cut off, so one of unchanged edges is repeated only now and then.
    if (!same || (status.edges.length > 0 && now.atMs - last.atMs >= timing.tickMs / 2)) {
      this.#surveyed = now;
      this.#survey(now.roster, status.edges);
    }
    return [...this.#checks.values()].flatMap((check) => this.#verdict(check) ?? []);
  }

  close(): void {
    for (const { link } of this.#checks.values()) link.close();
  }

  #hasReported(rank: number): boolean {
    return this.#surveyed?.unreported?.has(rank) === false;
  }

  #survey(roster: Roster, edges: readonly BrokenEdge[]): void {
    const { clock, timing } = this.#deps;
    this.#edges = edges;
    this.#cutOff = new Set();
    for (const [rank, check] of this.#checks) {
      check.edge = undefined;
      if (!roster.has(check.link.peer)) this.#endCheck(rank);
    }
    for (const edge of edges) {
      const subtree = roster.tree.subtree(edge.child);
      // A link that has only just broken is most often a crash, which one refused dial settles. If it stays broken,
      // everyone below it is checked at once, so that a dead rack costs one timeout.
      const lasting = clock.now() - edge.sinceMs >= timing.suspectMs;
      for (const rank of subtree) this.#cutOff.add(rank);
      for (const rank of lasting ? subtree : subtree.slice(0, 1))
        this.#check(roster.member(rank) as MemberRecord, edge);
    }
    // A new view voids all statuses. Until they are back, checks go on, so that no suspect's silence starts over.
    for (const rank of this.#checks.keys())
      if (this.#hasReported(rank) && !this.#cutOff.has(rank)) this.#endCheck(rank);
  }

  #endCheck(rank: number): void {
    this.#checks.get(rank)?.link.close();
    this.#checks.delete(rank);
  }

  #check(member: MemberRecord, edge: BrokenEdge): void {
    const check = this.#checks.get(member.rank) ?? this.#startCheck(member, edge);
    if (edge.child === member.rank) check.edge = edge;
    if (edge.heard) check.link.heardElsewhere(edge.sinceMs);
  }

  #startCheck(member: MemberRecord, edge: BrokenEdge): Check {
    const { links, log, loop, clock, timing, lease, term } = this.#deps;
    loop.mark(edge.child === member.rank ? 'suspect-checked' : 'subtree-checked');
    const link = links.dial(
      member,
      'check',
      {
        message: (message) => {
          if (message.type !== 'standing') return;
          check.follows = message.standing.viewTerm === log.tip.term;
          term.raise(message.standing.promised);
        },
        // A daemon that only the root can reach may be evicted though it answers, so its lease must run out first.
        heartbeat: () =>
          check.onlyRootReachesSinceMs === undefined
            ? lease.heartbeat
            : { ...lease.heartbeat, vouchedAtMs: null },
      },
      // However old the report is, the daemon gets most of a timeout to answer the root.
      { quietSinceMs: Math.max(edge.sinceMs, clock.now() - timing.suspectMs - timing.tickMs) },
    );
    const check: Check = { link, edge: undefined, follows: false, onlyRootReachesSinceMs: undefined };
    this.#checks.set(member.rank, check);
    return check;
  }

  #verdict(check: Check): Removal | undefined {
    const { clock, timing, loop } = this.#deps;
    const { link, edge } = check;
    const { rank } = link.peer;
    const nowMs = clock.now();
    if (link.gone) return { rank, cause: 'gone', excused: link.gone.excused };
    if (link.silent) return { rank, cause: 'silent', excused: link.presumedDead };
    // While its parent is out of reach, nobody knows whether the link between the two works.
    const isCleared = !edge && (this.#hasReported(rank) || this.#cutOff.has(rank));
    if (!link.responsive || isCleared) check.onlyRootReachesSinceMs = undefined;
    else if (edge) check.onlyRootReachesSinceMs ??= nowMs;
    if (!edge || nowMs - edge.sinceMs < timing.timeoutMs) return undefined;
    if (nowMs - (check.onlyRootReachesSinceMs ?? nowMs) < timing.leaseMs) return undefined;
    // Parent and child both answer the root, but not each other. The tree cannot work with both, so the child goes.
    loop.mark('bad-link-evicted');
    return { rank, cause: 'silent', excused: false };
  }
}
