import type { Core } from '../../core.ts';
import { Call } from '../../link/call.ts';
import { type BrokenEdge, type Status, sameEdges } from '../log/status.ts';
import type { Roster, Slot } from '../membership/roster.ts';
import type { Removal } from '../../wire/entries.ts';
import type { MessageOf } from '../../wire/messages.ts';

interface Check {
  readonly call: Call;
  /** The broken edge that leads to this very daemon, if one does. */
  edge: BrokenEdge | undefined;
  /** Since when it has answered the root while a parent in good standing could not reach it. */
  blamedSinceMs: number | undefined;
}

type Heartbeat = () => { pulse: MessageOf<'ping'>['pulse']; vouchedAtMs: number };

/** The root's second opinion: it calls every daemon that the tree has lost, and decides who is dead. */
export class Inquest {
  readonly #core: Core;
  readonly #heartbeat: Heartbeat;
  readonly #checks = new Map<number, Check>();
  #edges: readonly BrokenEdge[] = [];
  /** Everyone below a broken edge. */
  #cutOff = new Set<number>();
  #surveyed: { roster: Roster; complete: boolean; atMs: number } | undefined;

  constructor(core: Core, heartbeat: Heartbeat) {
    this.#core = core;
    this.#heartbeat = heartbeat;
  }

  /** Whether the tree, or else a direct call, shows that this member has heard the root since `pulse`. */
  reached(rank: number, pulse: number): boolean {
    return !this.#cutOff.has(rank) || (this.#checks.get(rank)?.call.confirmedAtMs ?? -Infinity) >= pulse;
  }

  doubts(rank: number): boolean {
    const call = this.#checks.get(rank)?.call;
    return call !== undefined && call.quietMs >= this.#core.timing.suspectMs;
  }

  ping(): void {
    for (const { call } of this.#checks.values()) call.ping();
  }

  /** Brings the checks into line with the tree's status, and returns those found dead. */
  review(status: Status): Removal[] {
    const { log, clock, timing } = this.#core;
    const now = { roster: log.tip, complete: status.pulse !== null, atMs: clock.now() };
    const last = this.#surveyed;
    const same =
      last?.roster === now.roster && last.complete === now.complete && sameEdges(status.edges, this.#edges);
    if (!same || (status.edges.length > 0 && now.atMs - last.atMs >= timing.tickMs / 2)) {
      this.#surveyed = now;
      this.#survey(now.roster, status.edges, now.complete);
    }
    return [...this.#checks.values()].flatMap((check) => this.#verdict(check) ?? []);
  }

  close(): void {
    for (const { call } of this.#checks.values()) call.close();
  }

  #survey(roster: Roster, edges: readonly BrokenEdge[], complete: boolean): void {
    const { clock, timing } = this.#core;
    this.#edges = edges;
    this.#cutOff = new Set();
    for (const [rank, check] of this.#checks) {
      check.edge = undefined;
      if (!roster.has(check.call.peer)) this.#dismiss(rank);
    }
    for (const edge of edges) {
      const subtree = roster.tree.subtree(edge.child);
      // A link that has only just broken is most often a crash, which one refused dial settles.
      const lasting = clock.now() - edge.sinceMs >= timing.suspectMs;
      for (const rank of subtree) this.#cutOff.add(rank);
      for (const rank of lasting ? subtree : subtree.slice(0, 1))
        this.#check(roster.member(rank) as Slot, edge);
    }
    // A new view voids the statuses. Until they are back, a check goes on, and keeps its time.
    if (complete) for (const rank of this.#checks.keys()) if (!this.#cutOff.has(rank)) this.#dismiss(rank);
  }

  #dismiss(rank: number): void {
    this.#checks.get(rank)?.call.close();
    this.#checks.delete(rank);
  }

  #check(member: Slot, edge: BrokenEdge): void {
    const check = this.#checks.get(member.rank) ?? this.#open(member, edge);
    if (edge.child === member.rank) check.edge = edge;
    if (edge.heard) check.call.heardAtMs = Math.max(check.call.heardAtMs, edge.sinceMs);
  }

  #open(member: Slot, edge: BrokenEdge): Check {
    const core = this.#core;
    const { suspectMs, tickMs } = core.timing;
    core.loop.mark(edge.child === member.rank ? 'suspect-checked' : 'subtree-checked');
    const call = new Call(
      core,
      member,
      'check',
      {
        message: (message) => {
          if (message.type === 'standing') core.voter.raise(message.standing.promised);
        },
        // The child end of a broken edge may be evicted though it answers.
        heartbeat: () => ({
          ...this.#heartbeat(),
          ...(check.blamedSinceMs !== undefined && { vouchedAtMs: null }),
        }),
      },
      // However old the report, the root gives the daemon most of a timeout to answer it.
      { quietSinceMs: Math.max(edge.sinceMs, core.clock.now() - suspectMs - tickMs) },
    );
    const check: Check = { call, edge: undefined, blamedSinceMs: undefined };
    this.#checks.set(member.rank, check);
    return check;
  }

  #verdict(check: Check): Removal | undefined {
    const { clock, timing, loop } = this.#core;
    const { call, edge } = check;
    const { rank } = call.peer;
    const nowMs = clock.now();
    if (call.gone) return { rank, cause: 'gone', excused: call.gone.excused };
    if (call.silent) return { rank, cause: 'silent', excused: false };
    if (!call.responsive || (!edge && this.#surveyed?.complete)) check.blamedSinceMs = undefined;
    else if (edge) check.blamedSinceMs ??= nowMs;
    if (!edge || nowMs - edge.sinceMs < timing.timeoutMs) return undefined;
    if (nowMs - (check.blamedSinceMs ?? nowMs) < timing.leaseMs) return undefined;
    // Both ends answer the root, but not each other. The tree cannot hold them both.
    loop.mark('bad-link-evicted');
    return { rank, cause: 'silent', excused: false };
  }
}
