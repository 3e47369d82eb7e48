import { parseAddress } from '../address.ts';
import {
  checkChoice,
  checkDuration,
  checkInteger,
  checkKeys,
  checkName,
  checkRank,
  checkSignal,
  refuse,
} from '../arguments.ts';
import { DEFAULT_FLOW_LIMITS, type FlowLimits, LIMITS } from './limits.ts';
import { type Keepalive, KEEPALIVE_PROFILES, type KeepaliveProfile } from './link/keepalive.ts';
import { ackStrategy } from './messaging/reliable/ack.ts';
import { ringStrategy } from './messaging/reliable/ring.ts';
import type { Strategy } from './messaging/reliable/strategy.ts';

export type StrategyOption = 'ack' | 'ring' | Strategy;

/** What the founder decides for all who join. */
export interface OverlayOptions {
  /** The most children of one daemon: 64. Fewer means less work for each, and more hops. */
  readonly radix?: number | undefined;
  /** Reserves the ranks below it for daemons that join with `rank`. */
  readonly size?: number | undefined;
  readonly strategy?: StrategyOption | undefined;
  /** Who goes on after a partition or the root's death: the `'majority'` (default), or the `'root'`'s side. */
  readonly survivors?: 'majority' | 'root' | undefined;
  readonly keepalive?: KeepaliveProfile | Partial<Keepalive> | undefined;
  readonly limits?: Partial<FlowLimits> | undefined;
  /** @internal Where the log and every stream begin to count, so that tests can pass 2^32. */
  readonly countersStartAt?: number | undefined;
}

export interface JoinOptions {
  /** Addresses of members. One living member is enough. */
  readonly contacts: readonly string[];
  /** The rank to take, which must be absent. By default, a new one. */
  readonly rank?: number | undefined;
  /** Needed if the overlay was founded with a custom strategy. */
  readonly strategy?: StrategyOption | undefined;
  /** 30 s by default. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Settings {
  readonly radix: number;
  readonly size: number;
  readonly strategy: Strategy;
  readonly survivors: 'majority' | 'root';
  readonly keepalive: Keepalive;
  readonly limits: FlowLimits;
  readonly countersStartAt: number;
}

export function resolveStrategy(option: StrategyOption): Strategy {
  if (option === 'ack') return ackStrategy;
  if (option === 'ring') return ringStrategy();
  if (typeof option?.create !== 'function') {
    refuse('strategy', `'ack', 'ring', or an object with a name and a create method`, option);
  }
  checkName('strategy.name', option.name);
  checkInteger('strategy.maxPacketMessages', option.maxPacketMessages ?? 1, 1, 2 ** 31);
  return option;
}

function resolveKeepalive(option: KeepaliveProfile | Partial<Keepalive>): Keepalive {
  if (typeof option === 'string') {
    return KEEPALIVE_PROFILES[checkChoice('keepalive', option, ['fast', 'default', 'prrte'])];
  }
  const usual = KEEPALIVE_PROFILES.default;
  checkKeys('keepalive', option, Object.keys(usual));
  return {
    timeMs: checkDuration('keepalive.timeMs', option.timeMs ?? usual.timeMs, -Infinity),
    intervalMs: checkDuration('keepalive.intervalMs', option.intervalMs ?? usual.intervalMs, 1),
    probes: checkInteger('keepalive.probes', option.probes ?? usual.probes, 1, 10_000),
  };
}

function resolveLimits(option: Partial<FlowLimits>): FlowLimits {
  checkKeys('limits', option, Object.keys(DEFAULT_FLOW_LIMITS));
  const take = (key: keyof FlowLimits, max = 2 ** 40): number =>
    checkInteger(`limits.${key}`, option[key] ?? DEFAULT_FLOW_LIMITS[key], 1, max);
  return {
    windowMessages: take('windowMessages'),
    windowBytes: take('windowBytes'),
    chunkBytes: take('chunkBytes', 16 * 1024 * 1024),
    maxQueuedMessages: take('maxQueuedMessages'),
    maxQueuedBytes: take('maxQueuedBytes'),
  };
}

export function resolveSettings(options: OverlayOptions): Settings {
  return {
    radix: checkInteger('radix', options.radix ?? 64, 2, LIMITS.maxRadix),
    size: checkInteger('size', options.size ?? 1, 1, LIMITS.maxSize),
    strategy: resolveStrategy(options.strategy ?? 'ack'),
    survivors: checkChoice('survivors', options.survivors ?? 'majority', ['majority', 'root']),
    keepalive: resolveKeepalive(options.keepalive ?? 'default'),
    limits: resolveLimits(options.limits ?? {}),
    countersStartAt: options.countersStartAt ?? 0,
  };
}

export function checkJoinOptions({ contacts, rank, strategy, timeoutMs, signal }: JoinOptions): void {
  if (!Array.isArray(contacts) || contacts.length === 0 || contacts.length > LIMITS.maxContacts) {
    refuse('contacts', `an array of 1 to ${LIMITS.maxContacts} addresses`, contacts);
  }
  for (const contact of contacts) {
    if (parseAddress(contact, 'each of contacts').port === 0)
      refuse('a port in contacts', 'above 0', contact);
  }
  if (rank !== undefined) checkRank('rank', rank);
  if (strategy !== undefined) resolveStrategy(strategy);
  if (timeoutMs !== undefined) checkDuration('timeoutMs', timeoutMs, 1);
  checkSignal(signal);
}
