import { hostname } from 'node:os';
import yargs from 'yargs';
import { durationMs } from '../../lib/duration.ts';
import { KEEPALIVE_PROFILES, type KeepaliveProfile } from '../../lib/overlay/link/keepalive.ts';
import type { LogOptions } from '../dvm/log.ts';
import type { HostOrder } from '../dvm/server.ts';
import type { Manual } from '../help.ts';
import type { DaemonJoinOptions, DaemonStartOptions } from '../options.ts';

export type Invocation = {
  readonly secretFile: string;
  readonly logLevel: LogOptions['level'];
  readonly host: HostOrder;
  readonly contactFile: string | undefined;
} & (
  | { readonly role: 'found'; readonly options: DaemonStartOptions }
  | { readonly role: 'join'; readonly options: Omit<DaemonJoinOptions, 'secret'> }
);

const GENERAL = 'Options';
const FOUNDING = 'Founding an overlay (these hold for all who join)';
const JOINING = 'Joining one';
const SERVING = 'As a host of a DVM';

const EXAMPLES = `Examples:
  (umask 077; head -c 32 /dev/urandom | base64 > secret)
  radixd --secret-file secret --listen '*:7000'
  radixd --secret-file secret --join node1:7000,node2:7000

SIGTERM makes it leave in good order. It exits with 0 after leaving, with 2
after a mistake in its options, and otherwise with 1.`;

const once = (name: string, value: string | string[]): string => {
  if (Array.isArray(value)) throw new Error(`--${name} is given twice`);
  return value;
};

function duration(name: string): (value: string) => number {
  return (value) => {
    // Only the keepalive time has a use for a sign, and there any time below zero means what zero does.
    const ms = durationMs(once(name, value).replace(/^-\d.*/, name === 'keepalive-time' ? '0' : '$&'));
    if (ms === undefined)
      throw new Error(`--${name} must be a duration like 30, 500ms or 2m, not "${value}"`);
    return ms;
  };
}

function count(name: string): (value: string) => number {
  return (value) => {
    if (!/^\d+$/.test(once(name, value))) throw new Error(`--${name} must be a whole number, not "${value}"`);
    return Number(value);
  };
}

const TEXT = { type: 'string', requiresArg: true, group: GENERAL } as const;
const FOR_FOUNDER = { ...TEXT, group: FOUNDING, conflicts: 'join' } as const;
const FOR_JOINER = { ...TEXT, group: JOINING, implies: 'join' } as const;
const FOR_HOST = { ...TEXT, group: SERVING } as const;

/** The settings of yargs, with what the help says of each option and calls its value. */
const OPTIONS = {
  'secret-file': {
    ...TEXT,
    demandOption: true,
    value: 'FILE',
    help: 'A private file that holds the shared secret',
  },
  listen: { ...TEXT, value: 'HOST:PORT', help: 'Where to listen (*:0, any port on all interfaces)' },
  advertise: { ...TEXT, value: 'HOST[:PORT]', help: 'What the others are to dial' },
  'log-level': {
    ...TEXT,
    choices: ['debug', 'info', 'warn', 'error', 'silent'],
    default: 'info',
    value: 'LEVEL',
    help: 'debug, info (the default), warn, error or silent',
  },
  radix: { ...FOR_FOUNDER, coerce: count('radix'), value: 'N', help: 'Children of each daemon (64)' },
  size: { ...FOR_FOUNDER, coerce: count('size'), value: 'N', help: 'Ranks to reserve' },
  strategy: {
    ...FOR_FOUNDER,
    choices: ['ack', 'ring'],
    value: 'NAME',
    help: 'How sends are made reliable: ack (the default) or ring',
  },
  survivors: {
    ...FOR_FOUNDER,
    choices: ['majority', 'root'],
    value: 'WHO',
    help: 'Who outlives a split: majority (the default) or root',
  },
  keepalive: {
    ...FOR_FOUNDER,
    choices: ['fast', 'default', 'prrte'],
    value: 'PROFILE',
    help: 'Sets the next three: fast, default or prrte',
  },
  'keepalive-time': {
    ...FOR_FOUNDER,
    coerce: duration('keepalive-time'),
    value: 'D',
    help: 'Idle time before the first probe; 0 is off',
  },
  'keepalive-interval': {
    ...FOR_FOUNDER,
    coerce: duration('keepalive-interval'),
    value: 'D',
    help: 'Time between probes',
  },
  'keepalive-probes': {
    ...FOR_FOUNDER,
    coerce: count('keepalive-probes'),
    value: 'N',
    help: 'Probes missed before death',
  },
  join: { ...TEXT, group: JOINING, array: true, value: 'HOST:PORT,...', help: 'Members to ask' },
  rank: {
    ...FOR_JOINER,
    coerce: count('rank'),
    value: 'N',
    help: 'An absent rank to take (the next new one)',
  },
  'join-timeout': {
    ...FOR_JOINER,
    coerce: duration('join-timeout'),
    value: 'D',
    help: 'How long to try (30s)',
  },
  dvm: { ...FOR_HOST, value: 'FILE', help: 'Keep a contact file here, for radixrun --dvm and radixctl' },
  name: { ...FOR_HOST, value: 'NAME', help: "The host's name in jobs (this machine's)" },
  slots: {
    ...FOR_HOST,
    coerce: count('slots'),
    value: 'N',
    help: 'Ranks that run here at once (one a core)',
  },
} as const;

export const RADIXD_MANUAL: Manual = {
  command: 'radixd',
  usage: `Usage: radixd --secret-file FILE [options]

Runs one daemon, and logs JSON lines to standard error.
A duration D is seconds, or has a unit: 500ms, 2m, 1h.`,
  groups: [
    ...[GENERAL, FOUNDING, JOINING, SERVING].map((title) => ({
      title,
      options: Object.entries(OPTIONS)
        .filter(([, { group }]) => group === title)
        .map(([name, { value, help }]) => ({ names: [name], values: [value], help })),
    })),
    {
      title: 'About radixd',
      options: [
        { names: ['h', 'help'], help: 'Show this help' },
        { names: ['version'], help: 'Show the version' },
        { names: ['completion'], help: 'Print a completion script for bash and zsh' },
      ],
    },
  ],
  epilogue: EXAMPLES,
};

/** Throws for a mistake. */
export function parseArguments(args: readonly string[]): Invocation {
  const parsed = yargs(args)
    .options(OPTIONS)
    .help(false)
    .version(false)
    .parserConfiguration({ 'camel-case-expansion': false, 'dot-notation': false, 'boolean-negation': false })
    .detectLocale(false)
    .strict()
    .fail(false)
    .parseSync();
  for (const [name, value] of Object.entries(parsed)) {
    if (name !== 'join' && name !== '_') once(name, value as string);
  }
  const { listen, advertise, join, rank, radix, size, strategy, survivors } = parsed;
  const { name = hostname(), slots, dvm: contactFile } = parsed;
  if (!/^[\p{L}\p{N}_][\p{L}\p{N}_.+%-]*$/u.test(name))
    throw new Error(`--name must be a host name, not "${name}"`);
  const common = {
    secretFile: parsed['secret-file'],
    logLevel: parsed['log-level'],
    host: { name, slots },
    contactFile,
  };
  if (join !== undefined) {
    const contacts = join.flatMap((list) => list.split(/[\s,]+/)).filter((contact) => contact !== '');
    const options = { listen, advertise, contacts, rank, timeoutMs: parsed['join-timeout'] };
    return { ...common, role: 'join', options };
  }
  const profile = KEEPALIVE_PROFILES[(parsed.keepalive ?? 'default') satisfies KeepaliveProfile];
  const keepalive = {
    timeMs: parsed['keepalive-time'] ?? profile.timeMs,
    intervalMs: parsed['keepalive-interval'] ?? profile.intervalMs,
    probes: parsed['keepalive-probes'] ?? profile.probes,
  };
  return {
    ...common,
    role: 'found',
    options: { listen, advertise, radix, size, strategy, survivors, keepalive },
  };
}
