import * as v from '../../../valibot.ts';
import { checked, milliseconds, optionsObject, wholeNumber } from '../../../validation.ts';
import { LinkRings } from './link-rings.ts';
import type { Packet, RingBounds, Strategy, StrategyInstance, StrategyPort } from './strategy.ts';

/** The bounds of each link's ring. A ring that holds the windows of all busy topics loses nothing. */
export interface RingOptions {
  /** 65,536 by default. */
  readonly maxMessages?: number | undefined;
  /** 32 MiB by default. */
  readonly maxBytes?: number | undefined;
  /** By default a minute, or four silence timeouts if that is longer. Below one, a silent death loses messages. */
  readonly maxAgeMs?: number | undefined;
}

const MIN_DEFAULT_AGE_MS = 60_000;
const AGE_WITHOUT_KEEPALIVES_MS = 3_600_000;
/** A ring drops whole packets, so a packet holds at most this fraction of it. */
const PACKETS_PER_RING = 16;

/** There are no acknowledgements. The source and each relay keep the latest packets, and older ones can be lost. */
function ringInstance(port: StrategyPort, bounds: RingBounds): StrategyInstance {
  const rings = new LinkRings<Packet>(port, bounds);
  return {
    relayBounds: bounds,
    sent(packet) {
      rings.push(port.nextHop(packet.to), packet);
      port.settle(packet.to, packet.number);
    },
    replay: (to, number) => rings.from(to, number),
    forget: (rank) => rings.forget(rank),
    retained: () => rings.retained(),
  };
}

function defaultAgeMs({ silenceTimeoutMs }: StrategyPort): number {
  return silenceTimeoutMs < Infinity
    ? Math.max(MIN_DEFAULT_AGE_MS, 4 * silenceTimeoutMs)
    : AGE_WITHOUT_KEEPALIVES_MS;
}

const ringOptions = optionsObject({
  maxMessages: v.nullish(wholeNumber(1, 2 ** 31), 65_536),
  maxBytes: v.nullish(wholeNumber(1, 2 ** 40), 32 * 1024 * 1024),
  maxAgeMs: v.optional(milliseconds(1)),
});

/** The ring strategy with other bounds than `strategy: 'ring'` has. Joiners get them from the overlay. */
export function ringStrategy(options: RingOptions = {}): Strategy {
  const { maxMessages, maxBytes, maxAgeMs } = checked('ringStrategy', ringOptions, options);
  return {
    name: 'ring',
    maxPacketMessages: Math.ceil(maxMessages / PACKETS_PER_RING),
    parameters: { maxMessages, maxBytes, ...(maxAgeMs === undefined ? {} : { maxAgeMs }) },
    create: (port) => ringInstance(port, { maxMessages, maxBytes, maxAgeMs: maxAgeMs ?? defaultAgeMs(port) }),
  };
}
