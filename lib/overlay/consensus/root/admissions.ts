import type { Timer } from '../../../runtime.ts';
import { LIMITS } from '../../limits.ts';
import type { Channel } from '../../link/channel.ts';
import type { Links } from '../../link/links.ts';
import type { OutboundLink } from '../../link/outbound-link.ts';
import type { AddressProbe } from '../../link/probe.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import type { Removal, ViewChange } from '../../wire/entries.ts';
import type { MessageOf } from '../../wire/messages.ts';
import type { Log } from '../log/log.ts';
import type { MemberRecord, Roster } from '../membership/roster.ts';

/** The longest that an applicant waits for expected ones to share its view. */
const BATCH_WAIT_MS = 500;

export interface AdmissionsDeps extends Timekeeping {
  readonly self: { readonly rank: number };
  readonly strategyName: string;
  readonly radix: number;
  readonly links: Pick<Links, 'dial' | 'probe'>;
  readonly log: Pick<Log, 'tip'>;
}

interface Applicant {
  readonly channel: Channel;
  readonly join: MessageOf<'join'>;
  /** On the listening clock. */
  askedAtMs: number;
  /** Set until the applicant has been reached at its address, if it has to be. */
  probe: AddressProbe | undefined;
  /** A link to the member that holds the rank asked for, to find out whether it has just died. */
  holder?: OutboundLink | undefined;
}

function unreachableAt(address: string): string {
  return `the overlay could not reach this daemon at ${address}; check the options listen and advertise`;
}

/** The root's queue of daemons that ask to join. */
export class Admissions {
  readonly #deps: AdmissionsDeps;
  readonly #waiting = new Map<string, Applicant>();
  /** The connections of those just admitted. One that becomes the root's own child goes on using its connection. */
  readonly #admitted = new Map<string, Channel>();
  #expected: ReadonlySet<number> = new Set();
  #batchWait: Timer | 'over' | undefined;
  #byNonce: { roster: Roster; records: Map<string, MemberRecord> } | undefined;

  constructor(deps: AdmissionsDeps) {
    this.#deps = deps;
  }

  /** These ranks are about to ask. Every view is work for every member, so the root waits a little to admit them in one. */
  expect(ranks: ReadonlySet<number>): void {
    this.#expected = ranks;
    this.#deps.loop.wake();
  }

  apply(channel: Channel, join: MessageOf<'join'>): void {
    const objection = this.#objection(join);
    if (objection) return channel.close({ type: 'denied', reason: objection });
    if (this.#recordOf(join.nonce)) return channel.close();
    this.#drop(join.nonce)?.close();
    channel.handOver({ message: () => {}, ended: () => this.#drop(join.nonce) });
    const probe = this.#mustBeReached(join) ? this.#deps.links.probe(join) : undefined;
    this.#waiting.set(join.nonce, { channel, join, askedAtMs: this.#deps.clock.now(), probe });
    this.#deps.loop.wake();
  }

  /** Checks the members whose ranks are asked for. An applicant is denied if the holder answers. Returns the dead holders. */
  reviewHolders(): Removal[] {
    const removals: Removal[] = [];
    for (const applicant of this.#waiting.values()) {
      const holder = this.#deps.log.tip.member(applicant.join.rank);
      if (applicant.holder?.peer.nonce !== holder?.nonce) {
        applicant.holder?.close();
        applicant.holder = holder && this.#deps.links.dial(holder, 'check', {});
      }
      const link = applicant.holder;
      if (link?.gone) removals.push({ rank: link.peer.rank, cause: 'gone', excused: link.gone.excused });
      else if (link?.responsive)
        this.#deny(applicant, `rank ${link.peer.rank} is taken, at ${link.peer.address}`);
    }
    return removals;
  }

  /**
   * Denies the applicants that cannot be dialled, and drops those that have waited long. One that had died meanwhile
   * would hold xcasts up for a whole timeout, and one that lives asks again.
   */
  dismissStale(): void {
    const { clock, timing, loop } = this.#deps;
    for (const applicant of this.#waiting.values()) {
      this.#reviewProbe(applicant);
      const { join, holder, probe, askedAtMs } = applicant;
      if (holder || probe || clock.now() - askedAtMs < timing.graceMs) continue;
      loop.mark('stale-applicant-dismissed');
      this.#drop(join.nonce)?.close();
    }
  }

  /** Returns whether to make a view for the applicants now. If more are expected, it starts the wait for them. */
  reviewApplicants(): boolean {
    const { log, loop, timing } = this.#deps;
    if (this.#waiting.size === 0) return false;
    const ready = new Set(this.#ready().map(({ join }) => join.rank));
    if (ready.size === 0) return false;
    const allCame = [...this.#expected].every((rank) => ready.has(rank) || log.tip.member(rank));
    if (allCame || this.#batchWait === 'over') return true;
    this.#batchWait ??= loop.after(Math.min(BATCH_WAIT_MS, timing.graceMs / 2), () => {
      this.#batchWait = 'over';
      loop.wake();
    });
    return false;
  }

  /** Gives ranks to all who can have one in the next view. */
  admit(): ViewChange['joined'] {
    if (this.#batchWait !== 'over') this.#batchWait?.cancel();
    this.#batchWait = undefined;
    const ready = this.#ready();
    let size = ready.reduce(
      (most, { join }) => Math.max(most, (join.rank ?? 0) + 1),
      this.#deps.log.tip.size,
    );
    const vacated = this.#vacatedRanks(ready);
    const joined = new Map<number, ViewChange['joined'][number]>();
    for (const applicant of ready) {
      const { nonce, address } = applicant.join;
      const rank =
        applicant.join.rank ?? (applicant.join.reuseRank ? vacated.next().value : undefined) ?? size++;
      if (rank >= LIMITS.maxSize)
        this.#deny(applicant, `all ${LIMITS.maxSize} ranks are used: ask for an absent one`);
      else if (!joined.has(rank)) {
        joined.set(rank, { rank, nonce, address });
        this.#admitted.set(nonce, this.#drop(nonce) as Channel);
      }
    }
    return [...joined.values()];
  }

  takeChannel({ nonce }: MemberRecord): Channel | undefined {
    const channel = this.#admitted.get(nonce);
    this.#admitted.delete(nonce);
    return channel;
  }

  /** Closes the connections that were not taken. Those joiners wait for their parents to call. */
  releaseChannels(): void {
    for (const channel of this.#admitted.values()) channel.close();
    this.#admitted.clear();
  }

  close(): void {
    for (const nonce of this.#waiting.keys()) this.#drop(nonce)?.close();
  }

  /** The applicants that have been reached, and whose ranks are free. */
  #ready(): Applicant[] {
    return [...this.#waiting.values()].filter(({ holder, probe }) => !holder && !probe);
  }

  /** The ranks of daemons that have ended, lowest first. A reserved rank that nobody has held yet is not among them. */
  *#vacatedRanks(ready: readonly Applicant[]): Generator<number, undefined> {
    const { tip } = this.#deps.log;
    const asked = new Set(ready.map(({ join }) => join.rank));
    for (let rank = 0; rank < tip.size; rank++) {
      if (tip.record(rank) && !tip.member(rank) && !asked.has(rank) && !this.#expected.has(rank)) yield rank;
    }
  }

  /**
   * A joiner that its parent cannot dial would hold every xcast back until it was evicted, so the root dials it first.
   * The root's own children need no dial, since they keep the connection that they asked on. Nor does it dial the
   * daemons that its own launcher has started, which would double the cost of a large launch.
   */
  #mustBeReached({ rank }: MessageOf<'join'>): boolean {
    const { log, self, radix } = this.#deps;
    if (rank !== null && this.#expected.has(rank)) return false;
    if (rank === null) return log.tip.size + this.#waiting.size > radix;
    return (rank === 0 ? self.rank : rank) > radix;
  }

  #reviewProbe(applicant: Applicant): void {
    const reached = applicant.probe?.reached;
    if (reached === false) {
      this.#deps.loop.mark('joiner-unreachable');
      this.#deny(applicant, unreachableAt(applicant.join.address));
    } else if (reached) {
      applicant.probe = undefined;
      applicant.askedAtMs = this.#deps.clock.now();
    }
  }

  #objection({ nonce, address, rank, strategy }: MessageOf<'join'>): string | undefined {
    const name = this.#deps.strategyName;
    if (strategy === null ? name !== 'ack' && name !== 'ring' : strategy !== name) {
      return `the overlay uses the strategy '${name}', which must be passed as the option strategy`;
    }
    if (rank === this.#deps.self.rank) return `rank ${rank} is taken, by the root`;
    const known = this.#recordOf(nonce);
    return known && known.state !== 'member' ? unreachableAt(address) : undefined;
  }

  #recordOf(nonce: string): MemberRecord | undefined {
    const roster = this.#deps.log.tip;
    if (this.#byNonce?.roster !== roster) {
      const records = [...roster.members, ...roster.view.failed].map(
        (rank) => roster.record(rank) as MemberRecord,
      );
      this.#byNonce = { roster, records: new Map(records.map((record) => [record.nonce, record])) };
    }
    return this.#byNonce.records.get(nonce);
  }

  #deny({ join }: Applicant, reason: string): void {
    this.#drop(join.nonce)?.close({ type: 'denied', reason });
  }

  #drop(nonce: string): Channel | undefined {
    const applicant = this.#waiting.get(nonce);
    this.#waiting.delete(nonce);
    applicant?.holder?.close();
    applicant?.probe?.close();
    return applicant?.channel;
  }
}
