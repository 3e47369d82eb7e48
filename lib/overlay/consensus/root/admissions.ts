import type { Core } from '../../core.ts';
import { LIMITS } from '../../limits.ts';
import { Call } from '../../link/call.ts';
import type { Channel } from '../../link/channel.ts';
import type { Roster, Slot } from '../membership/roster.ts';
import type { Timer } from '../../../runtime.ts';
import type { Removal, ViewChange } from '../../wire/entries.ts';
import type { MessageOf } from '../../wire/messages.ts';

/** The longest that an applicant waits for expected ones to share its view. */
const COMPANY_WAIT_MS = 500;

interface Applicant {
  readonly channel: Channel;
  readonly join: MessageOf<'join'>;
  /** On the listening clock. */
  readonly askedAtMs: number;
  /** A call to the member that holds the rank asked for. It may have died a moment ago. */
  holder?: Call | undefined;
}

/** The root's queue of daemons that ask to join. */
export class Admissions {
  readonly #core: Core;
  readonly #waiting = new Map<string, Applicant>();
  /** Connections of those just admitted. The root's own children go on using theirs. */
  readonly #admitted = new Map<string, Channel>();
  #expected: ReadonlySet<number> = new Set();
  #companyWait: Timer | 'over' | undefined;
  #byNonce: { roster: Roster; slots: Map<string, Slot> } | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  /** These ranks are about to ask. Every view costs every member, so they had better share one. */
  expect(ranks: ReadonlySet<number>): void {
    this.#expected = ranks;
    this.#core.loop.wake();
  }

  apply(channel: Channel, join: MessageOf<'join'>): void {
    const objection = this.#objection(join);
    if (objection) return channel.close({ type: 'denied', reason: objection });
    if (this.#slotOf(join.nonce)) return channel.close();
    this.#drop(join.nonce)?.close();
    channel.handler = { message: () => {}, ended: () => this.#drop(join.nonce) };
    this.#waiting.set(join.nonce, { channel, join, askedAtMs: this.#core.clock.now() });
    this.#core.loop.wake();
  }

  /** Looks into the ranks that are asked for but taken, and returns the holders found dead. */
  reviewHolders(): Removal[] {
    const removals: Removal[] = [];
    for (const applicant of this.#waiting.values()) {
      const holder = this.#core.log.tip.member(applicant.join.rank);
      if (applicant.holder?.peer.nonce !== holder?.nonce) {
        applicant.holder?.close();
        applicant.holder = holder && new Call(this.#core, holder, 'check', {});
      }
      const call = applicant.holder;
      if (call?.gone) removals.push({ rank: call.peer.rank, cause: 'gone', excused: call.gone.excused });
      else if (call?.responsive)
        this.#deny(applicant, `rank ${call.peer.rank} is taken, at ${call.peer.address}`);
    }
    return removals;
  }

  /**
   * One that has waited long may have died meanwhile, and would hold its view up for a whole timeout.
   * If it lives, it asks again.
   */
  dismissStale(): void {
    const { clock, timing, loop } = this.#core;
    for (const { join, holder, askedAtMs } of this.#waiting.values()) {
      if (holder || clock.now() - askedAtMs < timing.graceMs) continue;
      loop.mark('stale-applicant-dismissed');
      this.#drop(join.nonce)?.close();
    }
  }

  /** Says whether to make a view for the applicants now, or starts the wait for their company. */
  reviewApplicants(): boolean {
    const { log, loop, timing } = this.#core;
    if (this.#waiting.size === 0) return false;
    const ready = new Set(this.#ready().map(({ join }) => join.rank));
    if (ready.size === 0) return false;
    const allCame = [...this.#expected].every((rank) => ready.has(rank) || log.tip.member(rank));
    if (allCame || this.#companyWait === 'over') return true;
    this.#companyWait ??= loop.after(Math.min(COMPANY_WAIT_MS, timing.graceMs / 2), () => {
      this.#companyWait = 'over';
      loop.wake();
    });
    return false;
  }

  /** Gives ranks to all who can have one in the next view. */
  admit(): ViewChange['joined'] {
    if (this.#companyWait !== 'over') this.#companyWait?.cancel();
    this.#companyWait = undefined;
    const ready = this.#ready();
    let size = ready.reduce(
      (most, { join }) => Math.max(most, (join.rank ?? 0) + 1),
      this.#core.log.tip.size,
    );
    const joined = new Map<number, ViewChange['joined'][number]>();
    for (const applicant of ready) {
      const { nonce, address } = applicant.join;
      const rank = applicant.join.rank ?? size++;
      if (rank >= LIMITS.maxSize)
        this.#deny(applicant, `all ${LIMITS.maxSize} ranks are used: ask for an absent one`);
      else if (!joined.has(rank)) {
        joined.set(rank, { rank, nonce, address });
        this.#admitted.set(nonce, this.#drop(nonce) as Channel);
      }
    }
    return [...joined.values()];
  }

  takeChannel({ nonce }: Slot): Channel | undefined {
    const channel = this.#admitted.get(nonce);
    this.#admitted.delete(nonce);
    return channel;
  }

  /** The others wait for their parents to call. */
  releaseChannels(): void {
    for (const channel of this.#admitted.values()) channel.close();
    this.#admitted.clear();
  }

  close(): void {
    for (const nonce of this.#waiting.keys()) this.#drop(nonce)?.close();
  }

  /** Those whose rank is free. */
  #ready(): Applicant[] {
    return [...this.#waiting.values()].filter(({ holder }) => !holder);
  }

  #objection({ nonce, address, rank, strategy }: MessageOf<'join'>): string | undefined {
    const { name } = this.#core.settings.strategy;
    if (strategy === null ? name !== 'ack' && name !== 'ring' : strategy !== name) {
      return `the overlay uses the strategy '${name}', which must be passed as the option strategy`;
    }
    if (rank === this.#core.self.rank) return `rank ${rank} is taken, by the root`;
    const known = this.#slotOf(nonce);
    if (known && known.state !== 'member') {
      return `the overlay could not reach this daemon at ${address}; check the options listen and advertise`;
    }
    return undefined;
  }

  #slotOf(nonce: string): Slot | undefined {
    const roster = this.#core.log.tip;
    if (this.#byNonce?.roster !== roster) {
      const slots = [...roster.members, ...roster.view.failed].map((rank) => roster.slot(rank) as Slot);
      this.#byNonce = { roster, slots: new Map(slots.map((slot) => [slot.nonce, slot])) };
    }
    return this.#byNonce.slots.get(nonce);
  }

  #deny({ join }: Applicant, reason: string): void {
    this.#drop(join.nonce)?.close({ type: 'denied', reason });
  }

  #drop(nonce: string): Channel | undefined {
    const applicant = this.#waiting.get(nonce);
    this.#waiting.delete(nonce);
    applicant?.holder?.close();
    return applicant?.channel;
  }
}
