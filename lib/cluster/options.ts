import { parseAddress } from '../address.ts';
import { OverlayError } from '../errors.ts';
import { checkName } from '../overlay/arguments.ts';
import { KEEPALIVE_PROFILES, silenceTimeoutMs } from '../overlay/link/keepalive.ts';
import { type OverlayOptions, resolveSettings } from '../overlay/options.ts';
import { encodePayload } from '../overlay/wire/payload.ts';
import * as v from '../valibot.ts';
import { abortSignal, checked, milliseconds, optionsObject, wholeNumber } from '../validation.ts';
import { CLUSTER_LIMITS } from './limits.ts';
import type { ReplicaOptions } from './types.ts';

export interface ReplicaSettings {
  readonly seeds: readonly string[];
  readonly expect: number;
  readonly name: string;
  /** Encoded. */
  readonly meta: Uint8Array;
  readonly joinTimeoutMs: number;
  readonly signal: AbortSignal | undefined;
  /** For the overlay, should this replica found it. */
  readonly overlay: OverlayOptions;
  /** The keepalive timeout, or the usual one if keepalives are off. The search for the cluster is timed by it. */
  readonly timeoutMs: number;
}

const { maxSeeds, maxClusterNameBytes, maxMetaBytes, defaultJoinTimeoutMs } = CLUSTER_LIMITS;
const checkedElsewhere = v.optional(v.unknown());

const replicaOptions = optionsObject({
  seeds: v.custom<readonly string[]>(
    (value) => Array.isArray(value) && value.length > 0 && value.length <= maxSeeds,
    `an array of 1 to ${maxSeeds} addresses`,
  ),
  expect: v.optional(wholeNumber(1, maxSeeds)),
  timeoutMs: v.optional(
    v.custom<number>((value) => Number(value) > 0 && typeof value === 'number', 'a positive number'),
    defaultJoinTimeoutMs,
  ),
  signal: v.optional(abortSignal),
  name: checkedElsewhere,
  meta: checkedElsewhere,
  radix: checkedElsewhere,
  strategy: checkedElsewhere,
  survivors: v.optional(v.picklist(['quorum', 'majority'], `'quorum' or 'majority'`), 'quorum'),
  outageMs: v.optional(milliseconds(0)),
  keepalive: checkedElsewhere,
  limits: checkedElsewhere,
});

/** Throws BAD_ARGUMENT or TOO_LARGE. */
export function checkClusterName(argument: string, value: unknown): string {
  const name = checkName(argument, value);
  if (name.length * 3 <= maxClusterNameBytes || Buffer.byteLength(name) <= maxClusterNameBytes) return name;
  throw new OverlayError('TOO_LARGE', `${argument} is longer than ${maxClusterNameBytes} bytes`);
}

/** Throws BAD_ARGUMENT, BAD_PAYLOAD or TOO_LARGE. */
export function resolveReplicaOptions(options: ReplicaOptions, hostName: string): ReplicaSettings {
  const { expect, timeoutMs, signal, survivors, ...given } = checked('joinCluster', replicaOptions, options);
  const seeds = [...new Set(given.seeds)];
  for (const seed of seeds)
    if (parseAddress(seed, 'each of seeds').port === 0)
      throw new OverlayError('BAD_ARGUMENT', `the seed ${seed} needs a port above 0`);
  const { radix, strategy, outageMs, keepalive, limits } = options;
  const overlay = { radix, strategy, survivors, outageMs, keepalive, limits };
  const resolved = resolveSettings(overlay).keepalive;
  return {
    seeds,
    expect: expect ?? seeds.length,
    name: checkClusterName('name', options.name ?? hostName),
    meta: encodePayload(options.meta ?? {}, maxMetaBytes),
    joinTimeoutMs: timeoutMs,
    signal,
    overlay,
    timeoutMs: silenceTimeoutMs(resolved.timeMs > 0 ? resolved : KEEPALIVE_PROFILES.default),
  };
}
