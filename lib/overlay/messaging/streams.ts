import type { Core } from '../core.ts';
import { OverlayError } from '../../errors.ts';
import type { Roster, Slot } from '../consensus/membership/roster.ts';
import type { StrategyInstance, StrategyPort } from './reliable/strategy.ts';
import { type BorrowedPayload, decodePayload, encodePayload } from '../wire/payload.ts';
import { RoutedKind } from '../wire/routed.ts';
import { unpack } from '../wire/codec.ts';
import { Inbound } from './inbound.ts';
import { Outbound } from './outbound.ts';
import { report } from './report.ts';

/** The error for a call to a rank that is not a member. */
export function absenceOf(roster: Roster, rank: number): OverlayError {
  const slot = roster.slot(rank);
  const failed = [rank];
  if (!slot)
    return new OverlayError(
      'NO_SUCH_PEER',
      `no daemon of rank ${rank} has joined, as of epoch ${roster.epoch}`,
      { failed },
    );
  const fate = slot.state === 'left' ? 'has left' : 'is dead';
  return new OverlayError('PEER_FAILED', `daemon ${rank}, at ${slot.address}, ${fate}`, { failed });
}

/** Reliable send: one stream to each daemon and one from it, and the strategy that stands behind them. */
export class Streams {
  readonly strategy: StrategyInstance;
  readonly #core: Core;
  readonly #outbound = new Map<number, Outbound>();
  readonly #inbound = new Map<number, Inbound>();
  readonly #unflushed = new Set<Outbound | Inbound>();

  constructor(core: Core) {
    this.#core = core;
    this.strategy = core.settings.strategy.create(this.#port());
  }

  send(rank: number, topic: string, payload: BorrowedPayload, limited = true): Promise<void> {
    const outbound = this.#outbound.get(rank) ?? this.#open(rank);
    const settled = outbound.outbox.add(topic, payload, limited);
    this.#touch(outbound);
    return settled;
  }

  receive(from: Slot, kind: RoutedKind, body: Buffer): void {
    if (kind === RoutedKind.PACKET) this.#inboundFrom(from).packet(body);
    else if (kind === RoutedKind.SIGNAL) this.strategy.signalled?.(from.rank, decodePayload(body));
    else if (kind === RoutedKind.PROBE) {
      if (this.#inboundFrom(from).probe(body)) this.strategy.repaired?.(from.rank);
    } else {
      const outbound = this.#outbound.get(from.rank);
      outbound?.reported(unpack(body, report, 'a report'));
      if (outbound) this.#touch(outbound);
    }
  }

  flush(): void {
    for (const stream of this.#unflushed) {
      this.#unflushed.delete(stream);
      if (!this.#core.roster.has(stream.peer)) continue;
      if (stream instanceof Inbound && stream.advanced) {
        stream.advanced = false;
        this.strategy.arrived?.(stream.peer.rank, stream.expected - 1);
      }
      stream.flush();
    }
  }

  forget(rank: number): void {
    this.#outbound.get(rank)?.fail(absenceOf(this.#core.roster, rank));
    const known = [this.#outbound.delete(rank), this.#inbound.delete(rank)];
    if (known.includes(true)) this.strategy.forget(rank);
  }

  repair(isTouched: (rank: number) => boolean): void {
    for (const [rank, outbound] of this.#outbound) if (isTouched(rank)) outbound.repair();
  }

  /** Whether all that was sent has arrived. If that is not known, asks. */
  drain(): boolean {
    return !Array.from(this.#outbound.values(), (outbound) => outbound.drain()).includes(false);
  }

  *queued(): Generator<{ messages: number; bytes: number }> {
    for (const { outbox } of this.#outbound.values()) {
      for (const { writer } of outbox.drafts()) yield { messages: writer.messages, bytes: writer.sizeBytes };
    }
  }

  fail(error: OverlayError): void {
    for (const outbound of this.#outbound.values()) outbound.fail(error);
    this.#outbound.clear();
  }

  #touch(stream: Outbound | Inbound): void {
    this.#unflushed.add(stream);
    this.#core.loop.wakeForTraffic();
  }

  #open(rank: number): Outbound {
    const peer = this.#core.roster.member(rank);
    if (!peer) throw absenceOf(this.#core.roster, rank);
    const outbound = new Outbound(this.#core, peer, this.strategy);
    this.#outbound.set(rank, outbound);
    return outbound;
  }

  #inboundFrom(peer: Slot): Inbound {
    const known = this.#inbound.get(peer.rank);
    if (known) return known;
    const inbound: Inbound = new Inbound(this.#core, peer, () => this.#touch(inbound));
    this.#inbound.set(peer.rank, inbound);
    return inbound;
  }

  #port(): StrategyPort {
    const core = this.#core;
    const { loop } = core;
    return {
      silenceTimeoutMs: core.timing.timeoutMs,
      settle: (to, number) => this.#outbound.get(to)?.settle(number),
      resend: (packet) => this.#outbound.get(packet.to)?.resend(packet),
      signal: (to, payload) => {
        const peer = core.roster.member(to);
        if (peer)
          core.router.send(
            peer,
            RoutedKind.SIGNAL,
            encodePayload(payload, core.settings.limits.chunkBytes + 1024),
          );
      },
      nextHop: (to) => core.roster.tree.nextHop(core.self.rank, to) ?? to,
      now: () => loop.runtime.now(),
      after: (delayMs, run) =>
        loop.after(delayMs, () => {
          run();
          loop.wake();
        }),
    };
  }
}
