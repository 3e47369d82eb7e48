/** What `Daemon.start` and `Daemon.join` take. */

import { OverlayError } from '../lib/errors.ts';
import type { JoinOptions, OverlayOptions } from '../lib/overlay/options.ts';
import type { Logger } from '../lib/runtime.ts';
import * as v from '../lib/valibot.ts';
import { FIRST_ISSUE } from '../lib/validation.ts';
import { DAEMON_LIMITS } from './limits.ts';

export interface DaemonOptions {
  /**
   * `'host:port'`. Host `*` is all interfaces, port 0 is any free one, and of `7000-7009` the first free one
   * is taken. By default `'*:0'`.
   */
  readonly listen?: string | undefined;
  /**
   * The `'host'` or `'host:port'` that the others dial. By default the address it listens on; with all
   * interfaces, the one from which it reached its contact. Set it behind NAT, or on a founder with several networks.
   */
  readonly advertise?: string | undefined;
  /** A pino logger. By default nothing is logged. */
  readonly logger?: Logger | undefined;
}

export interface DaemonStartOptions extends DaemonOptions, OverlayOptions {
  /** At least 16 characters. By default a random one, which `daemon.secret` gives. */
  readonly secret?: string | undefined;
}

export interface DaemonJoinOptions extends DaemonOptions, JoinOptions {
  readonly secret: string;
}

const COMMON = { secret: true, listen: true, advertise: true, logger: true, strategy: true } as const;

const NAMES = {
  start: {
    ...COMMON,
    radix: true,
    size: true,
    survivors: true,
    outageMs: true,
    keepalive: true,
    limits: true,
  },
  join: { ...COMMON, contacts: true, rank: true, reuseRank: true, timeoutMs: true, signal: true },
} satisfies {
  start: Record<Exclude<keyof DaemonStartOptions, 'countersStartAt' | 'companion'>, true>;
  join: Record<keyof DaemonJoinOptions, true>;
};

const LOGGER_METHODS = ['debug', 'info', 'warn', 'error'] as const;

const LOGGER = v.custom<Logger>(
  (logger) => LOGGER_METHODS.every((method) => typeof (logger as Logger | null)?.[method] === 'function'),
  `logger must be a pino logger, or have its methods ${LOGGER_METHODS.join(', ')}`,
);

const { minSecretCharacters, maxSecretBytes } = DAEMON_LIMITS;
const SECRET_TOO_SHORT = `secret must be a string of at least ${minSecretCharacters} characters`;

const SECRET = v.pipe(
  v.string(SECRET_TOO_SHORT),
  v.minLength(minSecretCharacters, SECRET_TOO_SHORT),
  v.check(
    (secret) => Buffer.byteLength(secret) <= maxSecretBytes,
    `secret must be at most ${maxSecretBytes} bytes`,
  ),
);

/** Checks the options' names and the logger. The overlay, the endpoint's parser and `checkSecret` check the rest. */
export function checkDaemonOptions(call: keyof typeof NAMES, options: DaemonOptions): void {
  check(v.object({ logger: v.optional(LOGGER) }, `Daemon.${call} takes an object of options`), options);
  const known = Object.keys(NAMES[call]).sort();
  const name = unknownName(options, call === 'start' ? [...known, 'companion'] : known);
  if (name === undefined) return;
  throw new OverlayError(
    'BAD_ARGUMENT',
    Object.hasOwn(NAMES.start, name)
      ? `${name} is set by Daemon.start, for all who join`
      : `Daemon.${call} has no option ${name}; it has ${known.join(', ')}`,
  );
}

export function checkSecret(secret: unknown): void {
  check(SECRET, secret);
}

/**
 * @internal Returns the name of the first option that is not `known`. Unlike `v.strictObject`, it lets any name
 * through whose value is undefined, since that gives no option.
 */
export function unknownName(options: object, known: readonly string[]): string | undefined {
  return Object.entries(options).find(([name, value]) => value !== undefined && !known.includes(name))?.[0];
}

/** The schemas here word their whole message, because an error must never show a secret's value. */
function check(schema: v.GenericSchema, value: unknown): void {
  const issue = v.safeParse(schema, value, FIRST_ISSUE).issues?.[0];
  if (issue) throw new OverlayError('BAD_ARGUMENT', issue.message);
}
