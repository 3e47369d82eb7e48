import type { Core } from '../../core.ts';
import { excusedIn, outnumbers } from '../membership/quorum.ts';
import type { Slot } from '../membership/roster.ts';
import type { Mandate } from '../root/root.ts';
import type { Removal } from '../../wire/entries.ts';
import type { Canvass } from '../../wire/messages.ts';
import type { Contact, Contacts } from './contacts.ts';

/** Passing on more would cost more than it could save: a voter that lacks some only counts them against itself. */
const MAX_EXCUSED_SHARED = 64;
/** A member that answers but backs someone else counts as silent after this many timeouts. */
const PATIENCE_TIMEOUTS = 2;

export type Campaign =
  | { readonly state: 'open' }
  | { readonly state: 'lost' }
  | { readonly state: 'won'; readonly mandate: Omit<Mandate, 'calls'> };

/**
 * A bid to become the root. The candidate calls every member, and waits until each one backs it, has
 * departed or is silent. If it then has the numbers, it asks its backers to promise a new term, which
 * stops their logs; it takes the newest of those, and evicts everyone else. So no survivor has applied
 * an entry that the new root lacks.
 */
export class Candidate {
  readonly #core: Core;
  readonly #contacts: Contacts;
  readonly #sinceMs: number;
  #claim: { readonly term: number; readonly atMs: number } | undefined;

  constructor(core: Core, contacts: Contacts) {
    this.#core = core;
    this.#contacts = contacts;
    this.#sinceMs = core.clock.now();
    core.loop.log.info({ root: core.log.tip.root.rank }, 'the root does not answer; calling all members');
  }

  get priority(): Canvass['priority'] {
    const { log, self } = this.#core;
    return [log.tip.term, log.tip.epoch, log.tip.succession.indexOf(self.rank)];
  }

  get canvass(): Canvass {
    const { promised, rootOut, excused } = this.#core.voter;
    const shared = [...excused].slice(0, MAX_EXCUSED_SHARED);
    return {
      type: 'canvass',
      promised,
      priority: this.priority,
      rootOut,
      excused: shared,
      claim: this.#claim?.term ?? null,
    };
  }

  step(): Campaign {
    const { log, self, voter, clock, timing } = this.#core;
    const others = log.tip.members
      .filter((rank) => rank !== self.rank)
      .map((rank) => this.#contacts.want(log.tip.member(rank) as Slot));
    const impatient = clock.now() - this.#sinceMs >= PATIENCE_TIMEOUTS * timing.timeoutMs;
    if (!voter.rootLost || this.#catchUp(others)) return { state: 'open' };
    const backers = new Set(others.filter(({ standing }) => standing && standing.ballot !== 'none'));
    const rest = others.filter((contact) => !backers.has(contact));
    // One link that comes back hints at a cut around this daemon, whose other links may be about to follow.
    const healing = others.some(({ call }) => clock.now() - call.revivedAtMs < timing.suspectMs);
    const isDecided = ({ departure, call }: Contact): boolean =>
      departure !== undefined || (call.silent && !healing) || (impatient && call.responsive);
    if (!rest.every(isDecided)) return { state: 'open' };
    if (!this.#prevails(backers)) return { state: 'lost' };
    const claim = this.#renewClaim(others, backers);
    const promised = ({ standing }: Contact): boolean =>
      standing?.ballot === 'promised' && standing.promised === claim.term;
    if (![...backers].every(promised)) return { state: 'open' };
    return {
      state: 'won',
      mandate: {
        term: claim.term,
        claimedAtMs: claim.atMs,
        removed: rest.map((each) => this.#removal(each)),
      },
    };
  }

  /** Fetches the newest log, and returns true, unless this one is as new as any. */
  #catchUp(others: readonly Contact[]): boolean {
    const { log, loop } = this.#core;
    let newest: { contact?: Contact; term: number; index: number } = log.position;
    for (const contact of others) {
      const theirs = contact.standing?.log;
      if (theirs && (theirs.term - newest.term || theirs.index - newest.index) > 0)
        newest = { contact, ...theirs };
    }
    if (newest.contact) {
      loop.mark('candidate-fetched');
      newest.contact.fetch();
      return true;
    }
    for (const { standing } of others) log.stabilize(standing?.log?.stable ?? 0);
    return false;
  }

  /** The dead root may have confirmed any of the unconfirmed views, so each must be won. */
  #prevails(backers: ReadonlySet<Contact>): boolean {
    const { log, self, voter, loop } = this.#core;
    const { confirmed, unconfirmed } = log;
    if (unconfirmed.length > 0) loop.mark('takeover-with-unconfirmed-view');
    const side = new Set([self.nonce, ...Array.from(backers, ({ call }) => call.peer.nonce)]);
    const excused = excusedIn(unconfirmed);
    return [confirmed, ...unconfirmed].every((roster) =>
      outnumbers(roster, ({ nonce }) => {
        if (side.has(nonce)) return 'with';
        return excused.has(nonce) || voter.excused.has(nonce) ? 'excused' : 'against';
      }),
    );
  }

  /** Claims a term above all promises, unless the one claimed will still do. */
  #renewClaim(others: readonly Contact[], backers: ReadonlySet<Contact>): { term: number; atMs: number } {
    const { voter, loop, self } = this.#core;
    const claim = this.#claim;
    const outbid = ({ standing }: Contact): boolean =>
      !!claim && !!standing && standing.promised >= claim.term + (standing.ballot === 'promised' ? 1 : 0);
    if (claim && voter.promised === claim.term && ![...backers].some(outbid)) return claim;
    if (claim) loop.mark('claim-outbid');
    const term =
      others.reduce((most, { standing }) => Math.max(most, standing?.promised ?? 0), voter.promised) + 1;
    voter.raise(term, self.nonce);
    return (this.#claim = { term, atMs: loop.runtime.now() });
  }

  #removal({ call, departure }: Contact): Removal {
    const { rank, nonce } = call.peer;
    return { rank, cause: departure ?? 'silent', excused: this.#core.voter.excused.has(nonce) };
  }
}
