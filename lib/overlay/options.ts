import { parseAddress } from '../address.ts';
import * as v from '../valibot.ts';
import {
  abortSignal,
  checked,
  milliseconds,
  oneOf,
  optionsObject,
  type Schema,
  wholeNumber,
} from '../validation.ts';
import { checkName, rankSchema } from './arguments.ts';
import { DEFAULT_FLOW_LIMITS, type FlowLimits, LIMITS } from './limits.ts';
import {
  KEEPALIVE_PROFILES,
  type Keepalive,
  type KeepaliveProfile,
  silenceTimeoutMs,
} from './link/keepalive.ts';
import { ackStrategy } from './messaging/reliable/ack.ts';
import { ringStrategy } from './messaging/reliable/ring.ts';
import type { Strategy } from './messaging/reliable/strategy.ts';
import type { SharedSettings, Survivors } from './wire/messages.ts';

export type StrategyOption = 'ack' | 'ring' | Strategy;

/** What the founder decides for all who join. */
export interface OverlayOptions {
  /** The most children of one daemon: 64. Fewer means less work for each, and more hops. */
  readonly radix?: number | undefined;
  /** Reserves the ranks below it for daemons that join with `rank`. */
  readonly size?: number | undefined;
  readonly strategy?: StrategyOption | undefined;
  /**
   * Who goes on after a partition or the root's death: the `'majority'` (default), or the `'root'`'s side. `'quorum'` is
   * a majority that takes no refused connection for a death, however long it lasts.
   */
  readonly survivors?: 'majority' | 'quorum' | 'root' | undefined;
  /** How long a daemon that has lost its majority, or its root, waits before it closes: 15 keepalive timeouts. */
  readonly outageMs?: number | undefined;
  /** @internal The rank that will run on the founder's own machine. The two share one vote. */
  readonly companion?: number | undefined;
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
  /** Without `rank`, takes the lowest rank of a daemon that has died or left, and a new one only if there is none. */
  readonly reuseRank?: boolean | undefined;
  /** Needed if the overlay was founded with a custom strategy. */
  readonly strategy?: StrategyOption | undefined;
  /** 30 s by default. */
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** The founder's options, with the defaults filled in. */
export interface Settings {
  readonly radix: number;
  readonly size: number;
  readonly strategy: Strategy;
  readonly survivors: Survivors;
  readonly outageMs: number;
  readonly companion: number | null;
  readonly keepalive: Keepalive;
  readonly limits: FlowLimits;
  readonly countersStartAt: number;
}

const customStrategy = v.custom<Strategy>(
  (value) => typeof (value as Partial<Strategy> | undefined)?.create === 'function',
  `'ack', 'ring', or an object with a name and a create method`,
);

const DEFAULT_OUTAGE_TIMEOUTS = 15;

const usual = KEEPALIVE_PROFILES.default;

const keepaliveProfile = v.pipe(
  oneOf('fast', 'default', 'prrte'),
  v.transform((name) => KEEPALIVE_PROFILES[name]),
);

const keepaliveTimes = optionsObject({
  timeMs: v.nullish(milliseconds(), usual.timeMs),
  intervalMs: v.nullish(milliseconds(1), usual.intervalMs),
  probes: v.nullish(wholeNumber(1, 10_000), usual.probes),
});

function flowLimit(name: keyof FlowLimits, max = 2 ** 40): v.NullishSchema<Schema<number>, number> {
  return v.nullish(wholeNumber(1, max), DEFAULT_FLOW_LIMITS[name]);
}

/** Other keys are let through, because a `Daemon` and the simulator each have options of their own. */
const overlayOptions = v.object({
  radix: v.nullish(wholeNumber(2, LIMITS.maxRadix), 64),
  size: v.nullish(wholeNumber(1, LIMITS.maxSize), 1),
  survivors: v.nullish(oneOf('majority', 'quorum', 'root'), 'majority'),
  outageMs: v.nullish(milliseconds(0)),
  companion: v.nullish(rankSchema, null),
  keepalive: v.nullish(
    v.lazy((value) => (typeof value === 'string' ? keepaliveProfile : keepaliveTimes)),
    'default',
  ),
  limits: v.nullish(
    optionsObject({
      windowMessages: flowLimit('windowMessages'),
      windowBytes: flowLimit('windowBytes'),
      chunkBytes: flowLimit('chunkBytes', 16 * 1024 * 1024),
      maxQueuedMessages: flowLimit('maxQueuedMessages'),
      maxQueuedBytes: flowLimit('maxQueuedBytes'),
    }),
    {},
  ),
  countersStartAt: v.nullish(wholeNumber(0, Number.MAX_SAFE_INTEGER), 0),
});

const joinOptions = v.object({
  contacts: v.custom<unknown[]>(
    (value) => Array.isArray(value) && value.length > 0 && value.length <= LIMITS.maxContacts,
    `an array of 1 to ${LIMITS.maxContacts} addresses`,
  ),
  rank: v.optional(rankSchema),
  reuseRank: v.optional(v.boolean('true or false')),
  timeoutMs: v.optional(milliseconds(1)),
  signal: v.optional(abortSignal),
});

const dialableAddress = v.custom<string>(
  (value) => parseAddress(value, 'each of contacts').port > 0,
  'above 0',
);

export function resolveStrategy(option: StrategyOption): Strategy {
  if (option === 'ack') return ackStrategy;
  if (option === 'ring') return ringStrategy();
  const strategy = checked('strategy', customStrategy, option);
  checkName('strategy.name', strategy.name);
  checked('strategy.maxPacketMessages', v.nullish(wholeNumber(1, 2 ** 31)), strategy.maxPacketMessages);
  return strategy;
}

/** Throws BAD_ARGUMENT. */
export function resolveSettings(options: OverlayOptions): Settings {
  const { radix, size, ...rest } = checked('the options', overlayOptions, options);
  const timeoutMs = silenceTimeoutMs(rest.keepalive.timeMs > 0 ? rest.keepalive : usual);
  const outageMs = rest.outageMs ?? DEFAULT_OUTAGE_TIMEOUTS * timeoutMs;
  return { radix, size, strategy: resolveStrategy(options.strategy ?? 'ack'), ...rest, outageMs };
}

/** Throws BAD_ARGUMENT. */
export function checkJoinOptions(options: JoinOptions): void {
  const { contacts } = checked('the options', joinOptions, options);
  for (const contact of contacts) checked('a port in contacts', dialableAddress, contact);
  if (options.strategy !== undefined) resolveStrategy(options.strategy);
}

/** The settings as a joiner is told them. Only a strategy's name and parameters can travel. */
export function sharedSettingsOf(settings: Settings): SharedSettings {
  const { name, parameters = null } = settings.strategy;
  return { ...settings, strategy: { name, parameters } };
}

/** The reverse of `sharedSettingsOf`. `own` is the joiner's option, which a custom strategy has to come from. */
export function joinedSettingsOf(
  shared: SharedSettings,
  size: number,
  own: StrategyOption | undefined,
): Settings {
  const { name, parameters } = shared.strategy;
  const builtIn = name === 'ring' ? ringStrategy(parameters ?? {}) : 'ack';
  return { ...shared, size, strategy: resolveStrategy(typeof own === 'object' ? own : builtIn) };
}
