import type { OverlayError } from '../../errors.ts';
import type { MemberRecord } from '../consensus/membership/roster.ts';
import type { Loop } from '../link/loop.ts';
import { unpack } from '../wire/codec.ts';
import { type BorrowedPayload, decodePayload, encodePayload } from '../wire/payload.ts';
import { report } from '../wire/report.ts';
import { RoutedKind } from '../wire/routed.ts';
import { absenceOf } from './absence.ts';
import { InboundStream, type InboundStreamDeps } from './inbound-stream.ts';
import { OutboundStream, type OutboundStreamDeps } from './outbound-stream.ts';
import { RelayRings } from './relay-rings.ts';
import { totalOf } from './reliable/packets.ts';
import type { Strategy, StrategyInstance, StrategyPort } from './reliable/strategy.ts';

/** A strategy's signal may be this much larger than a chunk, so that it can wrap one. */
const SIGNAL_OVERHEAD_BYTES = 1024;

export interface StreamsDeps extends InboundStreamDeps, OutboundStreamDeps {
  readonly loop: Pick<Loop, 'mark' | 'wake' | 'wakeForTraffic' | 'after' | 'runtime'>;
  readonly router: OutboundStreamDeps['router'];
  readonly strategy: Strategy;
  readonly silenceTimeoutMs: number;
  readonly isolation: { readonly totalMs: number };
}

/** Reliable send: one stream to each daemon and one from it, and the strategy that decides what is kept for a replay. */
export class Streams {
  /** Only under a strategy whose relays keep packets. */
  readonly relayRings: RelayRings | undefined;
  readonly #deps: StreamsDeps;
  readonly #strategy: StrategyInstance;
  readonly #outbound = new Map<number, OutboundStream>();
  readonly #inbound = new Map<number, InboundStream>();
  readonly #unflushed = new Set<OutboundStream | InboundStream>();

  constructor(deps: StreamsDeps) {
    this.#deps = deps;
    const port = this.#strategyPort();
    this.#strategy = deps.strategy.create(port);
    const { relayBounds } = this.#strategy;
    this.relayRings = relayBounds && new RelayRings(deps, port, relayBounds);
  }

  /** Throws if the rank is no member. The overlay's own messages are not `limited` by the backlog. */
  send(rank: number, topic: string, payload: BorrowedPayload, limited = true): Promise<void> {
    const stream = this.#outbound.get(rank) ?? this.#open(rank);
    const settled = stream.add(topic, payload, limited);
    this.#flushSoon(stream);
    return settled;
  }

  /** Takes a packet, a probe, a recall, a report or a signal. */
  receive(from: MemberRecord, kind: RoutedKind, body: Buffer): void {
    if (kind === RoutedKind.PACKET) this.#inboundFrom(from).packet(body);
    else if (kind === RoutedKind.PROBE) this.#inboundFrom(from).probe(body);
    else if (kind === RoutedKind.RECALL) this.#inboundFrom(from).recall(body);
    else if (kind === RoutedKind.SIGNAL) this.#strategy.signalled?.(from.rank, decodePayload(body));
    else {
      const stream = this.#outbound.get(from.rank);
      stream?.reported(unpack(body, report, 'a report'));
      if (stream) this.#flushSoon(stream);
    }
    this.#deps.loop.wakeForTraffic();
  }

  flush(): void {
    for (const stream of this.#unflushed) {
      this.#unflushed.delete(stream);
      if (this.#deps.applied.roster.has(stream.peer)) stream.flush();
    }
  }

  /** That daemon has died or left, so the sends to it reject. */
  forget(rank: number): void {
    this.#outbound.get(rank)?.fail(absenceOf(this.#deps.applied.roster, rank));
    const known = [this.#outbound.delete(rank), this.#inbound.delete(rank)];
    if (known.includes(true)) this.#strategy.forget(rank);
  }

  repair(isTouched: (rank: number) => boolean): void {
    for (const [rank, stream] of this.#outbound) if (isTouched(rank)) stream.repair();
  }

  /** Returns whether all that was sent has arrived. It asks each destination of which that is not known. */
  drain(): boolean {
    return !Array.from(this.#outbound.values(), (stream) => stream.drain()).includes(false);
  }

  undelivered(): { to: number; count: number }[] {
    const counts = Array.from(this.#outbound, ([to, stream]) => ({ to, count: stream.undelivered }));
    return counts.filter(({ count }) => count > 0).sort((a, b) => a.to - b.to);
  }

  retained(): { readonly messages: number; readonly bytes: number } {
    const own = this.#strategy.retained();
    return this.relayRings ? totalOf([own, this.relayRings.retained()]) : own;
  }

  *queued(): Generator<{ messages: number; bytes: number }> {
    for (const stream of this.#outbound.values()) yield* stream.queued();
  }

  fail(error: OverlayError): void {
    for (const stream of this.#outbound.values()) stream.fail(error);
    this.#outbound.clear();
  }

  #flushSoon(stream: OutboundStream | InboundStream): void {
    this.#unflushed.add(stream);
    this.#deps.loop.wakeForTraffic();
  }

  #open(rank: number): OutboundStream {
    const { roster } = this.#deps.applied;
    const peer = roster.member(rank);
    if (!peer) throw absenceOf(roster, rank);
    const stream = new OutboundStream(this.#deps, peer, this.#strategy);
    this.#outbound.set(rank, stream);
    return stream;
  }

  #inboundFrom(peer: MemberRecord): InboundStream {
    const known = this.#inbound.get(peer.rank);
    if (known) return known;
    const stream: InboundStream = new InboundStream(this.#deps, peer, this.#strategy, () =>
      this.#flushSoon(stream),
    );
    this.#inbound.set(peer.rank, stream);
    return stream;
  }

  #strategyPort(): StrategyPort {
    const { loop, applied, router, self, limits, silenceTimeoutMs } = this.#deps;
    return {
      silenceTimeoutMs,
      settle: (to, number) => this.#outbound.get(to)?.settle(number),
      resend: (packet) => this.#outbound.get(packet.to)?.resend(packet),
      signal: (to, payload) => {
        const peer = applied.roster.member(to);
        if (!peer) return;
        router.send(
          peer,
          RoutedKind.SIGNAL,
          encodePayload(payload, limits.chunkBytes + SIGNAL_OVERHEAD_BYTES),
        );
      },
      nextHop: (to) => applied.roster.tree.nextHop(self.rank, to) ?? to,
      now: () => loop.runtime.now() - this.#deps.isolation.totalMs,
      after: (delayMs, run) =>
        loop.after(delayMs, () => {
          run();
          loop.wake();
        }),
    };
  }
}
