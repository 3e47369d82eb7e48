import type { Core } from '../core.ts';
import type { Slot } from '../consensus/membership/roster.ts';
import { bye, type MessageOf } from '../wire/messages.ts';
import type { Channel } from './channel.ts';

/** How many more members a joiner is told of, in case those that it knows die. */
const FURTHER_CONTACTS = 8;

/** Screens those who call a member, and hands each to the part that it is for. */
export class Reception {
  readonly #core: Core;

  constructor(core: Core) {
    this.#core = core;
  }

  hello(channel: Channel, hello: MessageOf<'hello'>): void {
    const { self, loop, branch, voter } = this.#core;
    const { to, purpose } = hello;
    if (to.nonce !== self.nonce || to.rank !== self.rank || to.incarnation !== self.incarnation) {
      loop.mark('call-for-a-stranger');
      return channel.close(bye('stranger'));
    }
    if (this.#isRemoved(hello)) {
      loop.mark('removed-caller-refused');
      return channel.close(bye('removed'));
    }
    if (purpose === 'adopt') branch.uplink.adopt(channel, hello);
    else voter.answer(channel, hello);
  }

  join(channel: Channel, join: MessageOf<'join'>): void {
    const { log, self, root } = this.#core;
    const { tip } = log;
    channel.tell({
      type: 'directions',
      nonce: self.nonce,
      root: tip.root.nonce === self.nonce ? null : this.#core.addressOf(tip.root),
      others: tip.succession
        .slice(1, 1 + FURTHER_CONTACTS)
        .filter((rank) => rank !== self.rank && log.confirmed.member(rank))
        .map((rank) => (tip.member(rank) as Slot).address),
    });
    if (root) root.admissions.apply(channel, join);
    else channel.close();
  }

  dismissRemoved(): void {
    const { answers, log } = this.#core;
    for (const answer of answers) if (log.confirmed.isPast(answer.caller)) answer.close(bye('removed'));
  }

  /** Also true of a joiner whose admission died with an earlier root. */
  #isRemoved({ from, term }: MessageOf<'hello'>): boolean {
    const { confirmed, tip } = this.#core.log;
    return confirmed.isPast(from) || (confirmed.term > term && !tip.has(from));
  }
}
