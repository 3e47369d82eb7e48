import type { Channel } from '../../link/channel.ts';
import type { Loop } from '../../link/loop.ts';
import { bye, type Hello, type Identity, type MessageOf } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { MemberRecord } from './roster.ts';

/** How many more members a joiner is told of, in case those that it knows die. */
const FURTHER_CONTACTS = 8;

export interface HandshakesDeps {
  readonly loop: Pick<Loop, 'mark'>;
  readonly self: Identity;
  readonly log: Pick<Log, 'overlay' | 'tip' | 'confirmed'>;
  addressOf(member: MemberRecord): string;
  /** The part that takes a link with this purpose. */
  receiverOf(purpose: Hello['purpose']): { accept(channel: Channel, hello: Hello): void };
  /** Undefined unless this daemon is the root. */
  admissions(): { apply(channel: Channel, join: MessageOf<'join'>): void } | undefined;
}

/** Reads the first message of each connection to a member. It turns the caller away, or hands it to the right part. */
export class Handshakes {
  readonly #deps: HandshakesDeps;

  constructor(deps: HandshakesDeps) {
    this.#deps = deps;
  }

  hello(channel: Channel, hello: Hello): void {
    const { self, loop, log } = this.#deps;
    const { to, purpose, overlay } = hello;
    const isForMe = to.nonce === self.nonce && to.rank === self.rank && to.incarnation === self.incarnation;
    if (!isForMe || overlay !== log.overlay) {
      loop.mark('call-for-a-stranger');
      return channel.close(bye('stranger'));
    }
    if (this.isRemoved(hello)) {
      loop.mark('removed-caller-refused');
      return channel.close(bye('removed'));
    }
    this.#deps.receiverOf(purpose).accept(channel, hello);
  }

  /** Every member tells a joiner where the root is. Only the root takes its request. */
  join(channel: Channel, join: MessageOf<'join'>): void {
    const { log, self } = this.#deps;
    const { tip } = log;
    channel.tell({
      type: 'directions',
      nonce: self.nonce,
      root: tip.root.nonce === self.nonce ? null : this.#deps.addressOf(tip.root),
      others: tip.succession
        .slice(1, 1 + FURTHER_CONTACTS)
        .filter((rank) => rank !== self.rank && log.confirmed.member(rank))
        .map((rank) => (tip.member(rank) as MemberRecord).address),
    });
    const admissions = this.#deps.admissions();
    if (admissions) admissions.apply(channel, join);
    else channel.close();
  }

  /** Whether the caller is no longer a member. Also true of a joiner whose admission was lost with an earlier root. */
  isRemoved({ from, term }: Hello): boolean {
    const { confirmed, tip } = this.#deps.log;
    return confirmed.isPast(from) || (confirmed.term > term && !tip.has(from));
  }
}
