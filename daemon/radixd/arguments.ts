import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import yargs from 'yargs';
import { durationMs } from '../../lib/duration.ts';
import { KEEPALIVE_PROFILES, type KeepaliveProfile } from '../../lib/options.ts';
import { completionScript } from '../completion.ts';
import type { LogOptions } from '../dvm/log.ts';
import type { HostOrder } from '../dvm/server.ts';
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

const FOUNDING = 'Founding an overlay (these hold for all who join):';
const JOINING = 'Joining one:';
const SERVING = 'As a host of a DVM:';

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

const TEXT = { type: 'string', requiresArg: true } as const;
const FOR_FOUNDER = { ...TEXT, group: FOUNDING, conflicts: 'join' } as const;
const FOR_JOINER = { ...TEXT, group: JOINING, implies: 'join' } as const;

const OPTIONS = {
  'secret-file': { ...TEXT, demandOption: true, describe: 'A private file that holds the shared secret' },
  listen: { ...TEXT, describe: 'HOST:PORT to listen on (*:0, any port on all interfaces)' },
  advertise: { ...TEXT, describe: 'HOST or HOST:PORT for the others to dial' },
  'log-level': {
    ...TEXT,
    describe: 'How much to log',
    choices: ['debug', 'info', 'warn', 'error', 'silent'],
    default: 'info',
  },
  completion: { type: 'boolean', describe: 'Print a completion script for bash and zsh' },
  dvm: { ...TEXT, group: SERVING, describe: 'Keep a contact file here, for radixrun --dvm and radixctl' },
  name: { ...TEXT, group: SERVING, describe: "The host's name in jobs (this machine's)" },
  slots: {
    ...TEXT,
    group: SERVING,
    coerce: count('slots'),
    describe: 'Ranks that run here at once (one a core)',
  },
  join: { ...TEXT, group: JOINING, array: true, describe: 'HOST:PORT of members, separated by commas' },
  rank: { ...FOR_JOINER, coerce: count('rank'), describe: 'An absent rank to take (the next new one)' },
  'join-timeout': { ...FOR_JOINER, coerce: duration('join-timeout'), describe: 'How long to try (30s)' },
  radix: { ...FOR_FOUNDER, coerce: count('radix'), describe: 'Children of each daemon (64)' },
  size: { ...FOR_FOUNDER, coerce: count('size'), describe: 'Ranks to reserve' },
  strategy: { ...FOR_FOUNDER, choices: ['ack', 'ring'], describe: 'How sends are made reliable (ack)' },
  survivors: { ...FOR_FOUNDER, choices: ['majority', 'root'], describe: 'Who outlives a split (majority)' },
  keepalive: { ...FOR_FOUNDER, choices: ['fast', 'default', 'prrte'], describe: 'Sets the next three' },
  'keepalive-time': { ...FOR_FOUNDER, coerce: duration('keepalive-time'), describe: 'Idle time; 0 is off' },
  'keepalive-interval': {
    ...FOR_FOUNDER,
    coerce: duration('keepalive-interval'),
    describe: 'Between probes',
  },
  'keepalive-probes': { ...FOR_FOUNDER, coerce: count('keepalive-probes'), describe: 'Missed before death' },
} as const;

export function radixdCompletion(): string {
  const flags = [...Object.keys(OPTIONS), 'help', 'version'].map((name) => `--${name}`);
  return completionScript('radixd', flags);
}

/** Throws for a mistake. Prints and exits for `--help` and `--version`. */
export function parseArguments(args: readonly string[]): Invocation {
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  const parsed = yargs(args)
    .scriptName('radixd')
    .usage('$0 --secret-file FILE [options]\n\nRuns one daemon, and logs JSON lines to standard error.')
    .options(OPTIONS)
    .epilogue(EXAMPLES)
    .version(`radixd ${version}`)
    .alias('help', 'h')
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
