import type { Core } from '../../core.ts';
import type { Slot } from '../membership/roster.ts';
import type { Canvass, Request } from '../../wire/messages.ts';
import { Candidate } from './candidate.ts';
import { type Contact, Contacts } from './contacts.ts';

/** For each daemon that does not answer, this many more are tried at once: a dead rack is passed quickly. */
const WIDENING = 3;

/** What a walk down the succession came to. */
type Finding = 'someone' | 'waiting' | 'myself' | 'nobody';

/**
 * Looks for a root while this daemon has cause to: it has no parent, has not heard the root, was urged
 * to by another, or wants to leave. It calls the root and then its heirs, and leaves the matter to the first
 * that answers. If it comes to itself, it stands as a candidate.
 */
export class Seeker {
  readonly #core: Core;
  readonly #contacts: Contacts;
  #candidate: Candidate | undefined;
  #willLookAgain = false;

  constructor(core: Core) {
    this.#core = core;
    this.#contacts = new Contacts(core);
  }

  get priority(): Canvass['priority'] | undefined {
    return this.#candidate?.priority;
  }

  step(): void {
    if (this.#hasCause()) return this.#contacts.settle(this.#search());
    this.#candidate = undefined;
    this.#contacts.settle(undefined);
  }

  #hasCause(): boolean {
    const { root, role, voter, branch } = this.#core;
    if (root) return false;
    if (role === 'leaving') return true;
    if (voter.backed !== undefined) return branch.uplink.orphaned && !voter.rootLost;
    return branch.uplink.orphaned || voter.rootLost || voter.urged;
  }

  /** Returns the request to make of those who were called. */
  #search(): Request | undefined {
    const core = this.#core;
    const { role, voter, settings } = core;
    const finding = settings.survivors === 'root' ? this.#watchRoot() : this.#walk();
    if (finding === 'myself') return this.#campaign();
    this.#candidate = undefined;
    if (finding === 'nobody') core.ending.giveUp();
    if (finding === 'waiting') this.#lookAgainSoon();
    return role === 'leaving' ? { type: 'leave' } : { type: 'urge', promised: voter.promised };
  }

  #watchRoot(): Finding {
    const { call, departure } = this.#callRoot();
    return departure || (call.silent && this.#core.voter.rootLost) ? 'nobody' : 'someone';
  }

  #callRoot(): Contact {
    const { log, voter, lease } = this.#core;
    const contact = this.#contacts.want(log.tip.root);
    if (contact.departure) voter.rootOut = log.tip.root.nonce;
    if (contact.standing?.role === 'root') {
      lease.rootHeardAtMs = Math.max(lease.rootHeardAtMs, contact.call.heardAtMs);
      voter.rootOut = null;
    }
    return contact;
  }

  #walk(): Finding {
    const { log, self, role, timing, loop } = this.#core;
    let passedSelf = false;
    let width = 1;
    let pending = 0;
    let unanswered = 0;
    for (const rank of log.tip.succession) {
      if (rank === self.rank) {
        if (role === 'member') return pending > 0 ? 'waiting' : 'myself';
        passedSelf = true;
        continue;
      }
      const isRoot = rank === log.tip.root.rank;
      const { call, departure, standing } = isRoot
        ? this.#callRoot()
        : this.#contacts.want(log.tip.member(rank) as Slot);
      if (standing?.role === 'root' || standing?.role === 'member') return 'someone';
      // When many leave together, the first of them searches for all.
      if (standing?.role === 'leaving' && role === 'leaving' && !passedSelf) return 'someone';
      if (departure && !isRoot) loop.mark('heir-passed-over');
      if (departure || standing || call.silent) continue;
      unanswered++;
      if (call.everHeard ? !call.responsive : call.ageMs >= timing.graceMs / 2) width += WIDENING;
      else if (++pending >= width) return 'waiting';
    }
    return unanswered > 0 ? 'waiting' : 'nobody';
  }

  #campaign(): Request | undefined {
    const core = this.#core;
    const candidate = (this.#candidate ??= new Candidate(core, this.#contacts));
    const campaign = candidate.step();
    if (campaign.state === 'lost') {
      core.loop.mark('candidate-outnumbered');
      core.ending.concede();
    }
    if (campaign.state !== 'won') return candidate.canvass;
    this.#candidate = undefined;
    core.takeOver({ ...campaign.mandate, calls: this.#contacts.release() });
    return undefined;
  }

  #lookAgainSoon(): void {
    const { loop, timing } = this.#core;
    if (this.#willLookAgain) return;
    this.#willLookAgain = true;
    loop.after(timing.graceMs / 4, () => {
      this.#willLookAgain = false;
      loop.wake();
    });
  }
}
