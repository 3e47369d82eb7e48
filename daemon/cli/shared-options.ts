/** The options that more than one of radixrun, radixctl and radixd take. */
import { LIMITS } from '../../lib/overlay/limits.ts';
import type { Keepalive } from '../../lib/overlay/link/keepalive.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import { choice, duration, integer, type Kind } from './kinds.ts';
import type { Option } from './option.ts';

const DEFAULTS = resolveSettings({});

export const RADIX = {
  names: ['radix'],
  kind: integer(2, LIMITS.maxRadix),
  placeholder: 'K',
  default: DEFAULTS.radix,
  help: 'Children for each daemon in the tree',
} satisfies Option<number>;

export const STRATEGY = {
  names: ['strategy'],
  kind: choice(['ack', 'ring']),
  default: 'ack',
  help: 'How messages survive a repair',
} satisfies Option<'ack' | 'ring'>;

export const SURVIVORS = {
  names: ['survivors'],
  kind: choice(['majority', 'quorum', 'root']),
  placeholder: 'WHO',
  default: DEFAULTS.survivors,
  help: 'Which side of a split goes on',
} satisfies Option<'majority' | 'quorum' | 'root'>;

const DURATION = duration();

export const OUTAGE_LIMIT = {
  names: ['outage-limit'],
  kind: DURATION,
  help: 'How long to wait for a network that is down (15 keepalive timeouts)',
} satisfies Option<number>;

/** PRRTE turns keepalives off with any time below zero, which here means the same as zero. */
const KEEPALIVE_TIME: Kind<number> = {
  ...DURATION,
  parse: (text, flag) => (/^-\.?\d/.test(text) ? 0 : DURATION.parse(text, flag)),
};

/** The parts of the `keepalive` setting. The overlay checks their further bounds when it starts. */
export const KEEPALIVE_OPTIONS = {
  timeMs: {
    names: ['keepalive-time'],
    kind: KEEPALIVE_TIME,
    default: DEFAULTS.keepalive.timeMs,
    help: 'Silence before the first probe. 0 turns keepalives off',
  },
  intervalMs: {
    names: ['keepalive-interval'],
    kind: DURATION,
    default: DEFAULTS.keepalive.intervalMs,
    help: 'Time between probes',
  },
  probes: {
    names: ['keepalive-probes'],
    kind: integer(1, 10_000),
    default: DEFAULTS.keepalive.probes,
    help: 'Missed probes that make a daemon dead',
  },
} satisfies Record<keyof Keepalive, Option<number>>;

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
