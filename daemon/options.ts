import { OverlayError } from '../lib/errors.ts';
import type { JoinOptions, OverlayOptions } from '../lib/overlay/options.ts';
import type { Logger } from '../lib/runtime.ts';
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

const KNOWN = {
  start: { ...COMMON, radix: true, size: true, survivors: true, keepalive: true, limits: true },
  join: { ...COMMON, contacts: true, rank: true, timeoutMs: true, signal: true },
} satisfies {
  start: Record<Exclude<keyof DaemonStartOptions, 'countersStartAt'>, true>;
  join: Record<keyof DaemonJoinOptions, true>;
};

function refuse(message: string): never {
  throw new OverlayError('BAD_ARGUMENT', message);
}

/** Checks the options' names, and the values that the protocol does not check itself. */
export function checkDaemonOptions(call: keyof typeof KNOWN, options: DaemonOptions): void {
  if (typeof options !== 'object' || options === null) refuse(`Daemon.${call} takes an object of options`);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || Object.hasOwn(KNOWN[call], name)) continue;
    if (Object.hasOwn(KNOWN.start, name)) refuse(`${name} is set by Daemon.start, for all who join`);
    refuse(`Daemon.${call} has no option ${name}; it has ${Object.keys(KNOWN[call]).sort().join(', ')}`);
  }
  const { logger } = options;
  const levels = ['debug', 'info', 'warn', 'error'] as const;
  if (logger !== undefined && !levels.every((level) => typeof logger?.[level] === 'function')) {
    refuse(`logger must be a pino logger, or have its methods ${levels.join(', ')}`);
  }
}

/** The message never shows the value. */
export function checkSecret(secret: unknown): void {
  const { minSecretCharacters, maxSecretBytes } = DAEMON_LIMITS;
  if (typeof secret !== 'string' || secret.length < minSecretCharacters) {
    refuse(`secret must be a string of at least ${minSecretCharacters} characters`);
  }
  if (Buffer.byteLength(secret) > maxSecretBytes) refuse(`secret must be at most ${maxSecretBytes} bytes`);
}
