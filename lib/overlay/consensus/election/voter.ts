import type { Channel } from '../../link/channel.ts';
import type { InboundLink } from '../../link/inbound-link.ts';
import type { Links } from '../../link/links.ts';
import type { Loop } from '../../link/loop.ts';
import type { Removal } from '../../wire/entries.ts';
import type { Hello, Message, PeerRole, PeerStatus, Request, VoteRequest } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { Isolation } from '../membership/isolation.ts';
import type { Lease } from '../membership/lease.ts';
import type { Excused } from './excused.ts';
import type { RootWatch } from './root-watch.ts';
import type { Term } from './term.ts';

export interface VoterDeps {
  readonly loop: Pick<Loop, 'wake'>;
  readonly links: Pick<Links, 'accept'>;
  readonly log: Pick<Log, 'tip' | 'last' | 'stable' | 'after' | 'sharedWith'>;
  readonly term: Pick<Term, 'promised' | 'promisedTo' | 'raise'>;
  readonly rootWatch: Pick<RootWatch, 'lost' | 'heard' | 'notePulse' | 'noteDeparted'>;
  readonly lease: Pick<Lease, 'valid' | 'renew' | 'pulse'>;
  readonly isolation: Pick<Isolation, 'active'>;
  readonly excused: Pick<Excused, 'add'>;
  readonly self: { readonly nonce: string };
  role(): PeerRole;
  /** Whether this daemon is a candidate that is isolated, and still reaches no majority. */
  isOutnumbered(): boolean;
}

interface Caller {
  readonly link: InboundLink;
  request: Request | undefined;
  /** Whether this daemon held a lease when the request came. Only then is a caller that leaves excused. */
  heardUnderLease: boolean;
  /** The last status that was sent to it, as JSON. */
  told: string;
}

interface Backing {
  readonly nonce: string;
  readonly request: VoteRequest;
}

/** Below 0 if `a` goes first. One that is outnumbered goes last. Then the newer view goes first, and then the earlier place. */
function comparePriorities(a: VoteRequest['priority'], b: VoteRequest['priority']): number {
  return Number(a[0]) - Number(b[0]) || b[1] - a[1] || b[2] - a[2] || a[3] - b[3];
}

/**
 * Answers those who call from outside the tree: candidates, daemons that look for a root or want to leave, and the
 * root when it checks on this daemon. It tells each of them this daemon's status, which includes its vote.
 *
 * A vote has two steps. Backing a candidate binds this daemon to nothing, like Raft's pre-vote. Once a candidate has
 * enough backers it claims a term, and they promise it.
 */
export class Voter {
  readonly #deps: VoterDeps;
  readonly #callers = new Set<Caller>();
  #backing: Backing | undefined;

  constructor(deps: VoterDeps) {
    this.#deps = deps;
  }

  /** The nonce of the best candidate that is calling, unless this daemon is a better one itself. */
  get backed(): string | undefined {
    return this.#backing?.nonce;
  }

  /** Whether that candidate is waiting out an outage. */
  get backsIsolated(): boolean {
    return this.#backing?.request.isolated === true;
  }

  get backsOutnumbered(): boolean {
    return this.#backing?.request.priority[0] === true;
  }

  /** Whether some caller needs a root, so that this daemon should check that there is one. */
  get urged(): boolean {
    for (const { link, request } of this.#callers) if (request && link.responsive) return true;
    return false;
  }

  accept(channel: Channel, hello: Hello): void {
    const { links, lease, log, loop, rootWatch, term } = this.#deps;
    const link = links.accept(channel, hello, {
      // The root pings a daemon directly while the tree cannot reach it.
      pinged: ({ pulse, vouchedAtMs }) => {
        if (pulse?.term !== term.promised || hello.from.nonce !== log.tip.root.nonce) return;
        rootWatch.heard();
        rootWatch.notePulse(pulse);
        lease.renew(vouchedAtMs);
      },
      message: (message) => this.#receive(caller, message),
      ended: () => this.#callers.delete(caller),
    });
    const caller: Caller = { link, request: undefined, heardUnderLease: false, told: '' };
    this.#callers.add(caller);
    loop.wake();
  }

  /** For the root: the members that ask to leave. */
  leavers(): Removal[] {
    return [...this.#callers]
      .filter(({ link, request }) => request?.type === 'leave' && this.#deps.log.tip.has(link.caller))
      .map(({ link, heardUnderLease }) => ({
        rank: link.caller.rank,
        cause: 'left',
        excused: heardUnderLease,
      }));
  }

  /** Picks the candidate to back, and makes the promise that it asks for. `ownPriority` is set in a candidate. */
  choose(ownPriority: VoteRequest['priority'] | undefined): void {
    let best: Backing | undefined;
    for (const { link, request } of this.#callers) {
      if (request?.type !== 'canvass' || !link.responsive) continue;
      const { nonce } = link.caller;
      this.#learnOfRoot(nonce, request);
      const rival = best?.request.priority ?? ownPriority;
      if (!rival || comparePriorities(request.priority, rival) < 0) best = { nonce, request };
    }
    this.#backing = best;
    const { term } = this.#deps;
    const claim = best?.request.claim ?? 0;
    if (claim > term.promised && this.#mayVote) term.raise(claim, best?.nonce);
  }

  /** Sends each caller this daemon's status, if it has changed. */
  publish(): void {
    for (const caller of this.#callers) {
      const status = this.#statusFor(caller);
      const summary = JSON.stringify(status);
      if (summary !== caller.told) caller.link.channel.tell({ type: 'standing', standing: status });
      caller.told = summary;
    }
  }

  /** A deposed root is elected again or is evicted, so it votes for no other. */
  get #mayVote(): boolean {
    const { rootWatch, log, self } = this.#deps;
    return rootWatch.lost && this.#deps.role() !== 'leaving' && log.tip.root.nonce !== self.nonce;
  }

  /** It runs in every turn, because the view that names the departed root may arrive after the vote request. */
  #learnOfRoot(candidate: string, { rootOut, promised }: VoteRequest): void {
    const { root, term } = this.#deps.log.tip;
    const rootWasDeposed = candidate === root.nonce && promised > term;
    if (rootOut === root.nonce || rootWasDeposed) this.#deps.rootWatch.noteDeparted();
  }

  #statusFor({ link, request }: Caller): PeerStatus {
    const { log, term, lease, isolation } = this.#deps;
    const role = this.#deps.role();
    const { nonce } = link.caller;
    const backs = nonce === this.backed && this.#mayVote;
    return {
      role,
      promised: term.promised,
      ballot: backs ? (nonce === term.promisedTo ? 'promised' : 'backs') : 'none',
      log: request?.type === 'canvass' ? { term: log.tip.term, index: log.last, stable: log.stable } : null,
      viewTerm: log.tip.term,
      isolated: isolation.active,
      outnumbered: this.#deps.isOutnumbered() || (isolation.active && this.backed !== undefined),
      pulse: role === 'root' ? lease.pulse : null,
    };
  }

  #receive(caller: Caller, message: Message): void {
    const { log, lease, loop, term } = this.#deps;
    if (message.type === 'fetch') {
      for (const { frame } of log.after(log.sharedWith(message.position)))
        caller.link.channel.send(frame, 'log');
    }
    if (message.type !== 'request') return;
    const { request } = message;
    caller.request = request;
    caller.heardUnderLease = lease.valid;
    // A member that has promised a newer term will never follow this root again, so the root steps down.
    if (this.#deps.role() === 'root' && request.type !== 'leave') term.raise(request.promised);
    // Without a lease this daemon may have been evicted, whatever the candidate has found.
    if (request.type === 'canvass' && lease.valid)
      for (const nonce of request.excused) this.#deps.excused.add(nonce);
    loop.wake();
  }
}
