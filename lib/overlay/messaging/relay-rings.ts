import type { Loop } from '../link/loop.ts';
import { requireLength } from '../wire/frame.ts';
import { messagesIn } from '../wire/piece.ts';
import { encodeProbe, type Holding, readProbe } from '../wire/probe.ts';
import { PACKET_HEADROOM } from '../wire/report.ts';
import { ROUTED_HEADER_BYTES, type Route, RoutedKind, stampRoute } from '../wire/routed.ts';
import type { MessageCounters } from './counters.ts';
import { LinkRings } from './reliable/link-rings.ts';
import type { Packet, RingBounds, StrategyPort } from './reliable/strategy.ts';

export interface RelayRingsDeps {
  readonly loop: Pick<Loop, 'mark'>;
  readonly self: { readonly rank: number };
  readonly counters: Pick<MessageCounters, 'replayed'>;
}

interface RelayedPacket extends Packet {
  readonly stream: string;
  readonly frame: Buffer;
}

function streamOf({ from, fromIncarnation, to, toIncarnation }: Route): string {
  return `${from}.${fromIncarnation} ${to}.${toIncarnation}`;
}

function stamped(frame: Buffer, kind: RoutedKind, route: Route): Buffer {
  const from = { rank: route.from, incarnation: route.fromIncarnation };
  stampRoute(frame, kind, route.epoch, from, { rank: route.to, incarnation: route.toIncarnation });
  return frame;
}

/**
 * A relay's part in the ring strategy. It keeps the packets that it passes on, tells of them in each probe, and sends
 * them again when their source recalls them. The source alone decides what is replayed from where, and what is lost.
 *
 * These rings are apart from those for the daemon's own packets, so that others' traffic cannot push those out.
 */
export class RelayRings {
  readonly #deps: RelayRingsDeps;
  readonly #rings: LinkRings<RelayedPacket>;
  /** What the rings hold, by stream and number. */
  readonly #streams = new Map<string, Map<number, RelayedPacket>>();

  constructor(deps: RelayRingsDeps, clock: Pick<StrategyPort, 'now' | 'after'>, bounds: RingBounds) {
    this.#deps = deps;
    this.#rings = new LinkRings(clock, bounds, ({ stream, number }) => {
      const packets = this.#streams.get(stream);
      packets?.delete(number);
      if (packets?.size === 0) this.#streams.delete(stream);
    });
  }

  retained(): { messages: number; bytes: number } {
    return this.#rings.retained();
  }

  /** Takes a frame that is on its way to the neighbour `next`. Returns what goes in its place, if anything does. */
  pass(frame: Buffer, route: Route, next: number): readonly Buffer[] | undefined {
    if (route.kind === RoutedKind.PACKET) this.#keep(frame, route, next);
    if (route.kind === RoutedKind.PROBE) return this.#addHoldings(frame, route);
    return route.kind === RoutedKind.RECALL ? this.#replay(frame, route) : undefined;
  }

  #keep(frame: Buffer, route: Route, next: number): void {
    requireLength(frame, PACKET_HEADROOM, 'a packet');
    const messages = messagesIn(frame.subarray(PACKET_HEADROOM));
    const number = frame.readDoubleLE(ROUTED_HEADER_BYTES + 4);
    const stream = streamOf(route);
    const packets = this.#streams.get(stream) ?? new Map<number, RelayedPacket>();
    if (messages === undefined || packets.has(number)) return;
    // A copy, because the frame is a part of a whole batch, which it would keep in memory.
    const packet = {
      stream,
      to: route.to,
      number,
      messages,
      sizeBytes: frame.length,
      frame: Buffer.from(frame),
    };
    this.#streams.set(stream, packets.set(number, packet));
    this.#rings.push(next, packet);
  }

  #addHoldings(frame: Buffer, route: Route): readonly Buffer[] | undefined {
    const packets = this.#streams.get(streamOf(route));
    if (!packets) return undefined;
    const runs: [...Holding][] = [];
    for (const number of Float64Array.from(packets.keys()).sort()) {
      const run = runs.at(-1);
      if (run?.[2] === number - 1) run[2] = number;
      else runs.push([this.#deps.self.rank, number, number]);
    }
    const { round, holdings } = readProbe(frame.subarray(ROUTED_HEADER_BYTES));
    const body = encodeProbe({ round, holdings: [...holdings, ...runs] });
    return [stamped(Buffer.concat([frame.subarray(0, ROUTED_HEADER_BYTES), body]), RoutedKind.PROBE, route)];
  }

  /** If a packet has been pushed out since the probe, the recall goes on, and the destination asks for a new round. */
  #replay(frame: Buffer, route: Route): readonly Buffer[] | undefined {
    const { self, loop, counters } = this.#deps;
    const { round, holdings } = readProbe(frame.subarray(ROUTED_HEADER_BYTES));
    const [relay, first, last] = holdings[0] ?? [];
    if (relay !== self.rank || first === undefined || last === undefined) return undefined;
    const recalled: RelayedPacket[] = [];
    for (let number = first; number <= last; number++) {
      const packet = this.#streams.get(streamOf(route))?.get(number);
      if (!packet) return undefined;
      recalled.push(packet);
    }
    loop.mark('relay-replayed');
    return recalled.map((packet) => {
      const copy = stamped(Buffer.from(packet.frame), RoutedKind.PACKET, route);
      copy.writeUInt32LE(round, ROUTED_HEADER_BYTES);
      counters.replayed(packet.messages);
      return copy;
    });
  }
}
