import { silenceTimeoutMs } from '../../lib/overlay/link/keepalive.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import { type OverlayOptions, resolveSettings } from '../../lib/overlay/options.ts';
import type { Terms } from '../history/observation.ts';
import type { WorkloadOptions } from '../history/workload.ts';
import type { Plan } from './plan.ts';

export function overlayOptionsOf(plan: Plan): OverlayOptions {
  const { size, radix, survivors, keepalive, limits, ringMessages } = plan;
  const strategy = ringMessages === undefined ? plan.strategy : ringStrategy({ maxMessages: ringMessages });
  const { outageTimeouts } = plan;
  const outageMs =
    typeof outageTimeouts === 'number' ? outageTimeouts * silenceTimeoutMs(keepalive) : undefined;
  return { size, radix, survivors, outageMs, keepalive, limits, strategy };
}

export function workloadOptionsOf({ seed, activities, callsPerBurst, limits }: Plan): WorkloadOptions {
  return {
    seed,
    activities,
    callsPerBurst,
    maxPaddingBytes: limits?.chunkBytes ? 5 * limits.chunkBytes : 200,
  };
}

export function termsOf(plan: Plan): Terms {
  const timeoutMs = silenceTimeoutMs(plan.keepalive);
  // A default ring holds more than any plan sends, and outlasts the detection of a silent death.
  const ringKeepsForMs = plan.ringMessages === undefined ? 4 * timeoutMs : 0;
  return {
    radix: plan.radix,
    survivors: plan.survivors,
    timeoutMs,
    outageMs: resolveSettings(overlayOptionsOf(plan)).outageMs,
    firewalls: plan.firewalls === true,
    acknowledged: plan.strategy === 'ack',
    retainsNothing: plan.strategy === 'ack',
    keptForMs: plan.strategy === 'ack' ? Infinity : ringKeepsForMs,
    windowMessages: resolveSettings({ limits: plan.limits }).limits.windowMessages,
    timed: true,
  };
}
