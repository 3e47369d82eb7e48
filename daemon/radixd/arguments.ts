/** radixd's options, and what a command line of them asks for. */
import { hostname } from 'node:os';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { KEEPALIVE_PROFILES, type KeepaliveProfile } from '../../lib/overlay/link/keepalive.ts';
import * as v from '../../lib/valibot.ts';
import {
  type About,
  COMPLETION_FLAG,
  flagOf,
  flagsIn,
  HELP_FLAG,
  longFlagOf,
  VERSION_FLAG,
} from '../cli/flag.ts';
import {
  CONTACT_FILE,
  choice,
  duration,
  integer,
  LIST,
  quote,
  readValue,
  SWITCH,
  TEXT,
  usageError,
} from '../cli/kinds.ts';
import type { Manual } from '../cli/manual.ts';
import { flagsOf, type Option, type OptionTable, type Values, withDefaults } from '../cli/option.ts';
import { scanFlags } from '../cli/scan.ts';
import {
  KEEPALIVE_OPTIONS,
  LOG_LEVELS,
  OUTAGE_LIMIT,
  RADIX,
  STRATEGY,
  SURVIVORS,
} from '../cli/shared-options.ts';
import type { DaemonJoinOptions, DaemonStartOptions } from '../options.ts';

const GENERAL_OPTIONS = {
  secretFile: {
    names: ['secret-file'],
    kind: TEXT,
    placeholder: 'FILE',
    help: 'A private file that holds the shared secret',
  },
  listen: {
    names: ['listen'],
    kind: TEXT,
    placeholder: 'HOST:PORT',
    help: 'Where to listen (*:0, any port on all interfaces)',
  },
  advertise: {
    names: ['advertise'],
    kind: TEXT,
    placeholder: 'HOST[:PORT]',
    help: 'What the others are to dial',
  },
  logLevel: {
    names: ['log-level'],
    kind: choice([...LOG_LEVELS, 'silent']),
    placeholder: 'LEVEL',
    default: 'info',
    help: 'What to log',
  },
} satisfies OptionTable;

const FOUNDING_OPTIONS = {
  radix: { ...RADIX, placeholder: 'N' },
  size: { names: ['size'], kind: integer(1, LIMITS.maxSize), help: 'Ranks to reserve' },
  strategy: STRATEGY,
  survivors: SURVIVORS,
  outageMs: OUTAGE_LIMIT,
  profile: {
    names: ['keepalive'],
    kind: choice(Object.keys(KEEPALIVE_PROFILES) as KeepaliveProfile[]),
    placeholder: 'PROFILE',
    help: 'Sets the next three',
  },
  ...KEEPALIVE_OPTIONS,
} satisfies OptionTable;

const JOINING_OPTIONS = {
  contacts: {
    names: ['join'],
    kind: { ...LIST, parse: (text) => text.match(/[^\s,]+/g) ?? [] },
    placeholder: 'HOST:PORT,...',
    takesEmpty: true,
    takesMany: true,
    help: 'Members to ask',
  },
  rank: {
    names: ['rank'],
    kind: integer(0, LIMITS.maxSize - 1),
    help: 'An absent rank to take (the next new one)',
  },
  reuseRank: {
    names: ['reuse-rank'],
    kind: SWITCH,
    help: 'Take the rank of a daemon that has ended, if there is one',
  },
  timeoutMs: { names: ['join-timeout'], kind: duration(), default: 30_000, help: 'How long to try' },
} satisfies OptionTable;

const HOST_NAME = v.pipe(v.string(), v.regex(/^[\p{L}\p{N}_][\p{L}\p{N}_.+%-]*$/u, 'a host name'));

const HOST_OPTIONS = {
  contactFile: {
    names: ['dvm'],
    kind: CONTACT_FILE,
    help: 'Keep a contact file here, for radixrun --dvm and radixctl',
  },
  name: {
    names: ['name'],
    kind: { ...TEXT, schema: HOST_NAME },
    placeholder: 'NAME',
    help: "The host's name in jobs (this machine's)",
  },
  slots: {
    names: ['slots'],
    kind: integer(0, Number.MAX_SAFE_INTEGER),
    help: 'Ranks that run here at once (one a core)',
  },
} satisfies OptionTable;

const OPTIONS = { ...GENERAL_OPTIONS, ...FOUNDING_OPTIONS, ...JOINING_OPTIONS, ...HOST_OPTIONS };

type GivenValues = Values<typeof OPTIONS>;

const GROUPS = Object.entries({
  Options: GENERAL_OPTIONS,
  'Founding an overlay (these hold for all who join)': FOUNDING_OPTIONS,
  'Joining one': JOINING_OPTIONS,
  'As a host of a DVM': HOST_OPTIONS,
}).map(([title, table]) => ({ title, options: flagsOf(table, (given: GivenValues) => given) }));

const ABOUT_FLAGS = [HELP_FLAG, { ...VERSION_FLAG, names: ['version'] }, COMPLETION_FLAG];

export const RADIXD_MANUAL: Manual = {
  command: 'radixd',
  usage: `Usage: radixd --secret-file FILE [options]

Runs one daemon, and logs JSON lines to standard error.
A duration D is seconds, or has a unit: 500ms, 2m, 1h.`,
  groups: [...GROUPS, { title: 'About radixd', options: ABOUT_FLAGS }],
  epilogue: `Examples:
  (umask 077; head -c 32 /dev/urandom | base64 > secret)
  radixd --secret-file secret --listen '*:7000'
  radixd --secret-file secret --join node1:7000,node2:7000

SIGTERM makes it leave in good order. It exits with 0 after leaving, with 2
after a mistake in its options, and otherwise with 1.`,
};

export type Invocation = {
  readonly secretFile: string;
  readonly logLevel: NonNullable<GivenValues['logLevel']>;
  readonly host: { readonly name: string; readonly slots: number | undefined };
  readonly contactFile: string | undefined;
} & (
  | { readonly role: 'found'; readonly options: DaemonStartOptions }
  | { readonly role: 'join'; readonly options: Omit<DaemonJoinOptions, 'secret'> }
);

/** `--help`, `--version` and `--completion` count wherever they stand, even in a command line that has mistakes. */
export function aboutAskedFor(words: readonly string[]): About | undefined {
  return ABOUT_FLAGS.find(({ names }) => names.some((name) => words.includes(flagOf(name))))?.shows;
}

/** Throws BAD_ARGUMENT for a mistake. */
export function parseArguments(words: readonly string[]): Invocation {
  const given = readOptions(words);
  const values = withDefaults(OPTIONS, given);
  const { secretFile, logLevel, contactFile, listen, advertise, contacts, slots } = values;
  if (secretFile === undefined) throw usageError('--secret-file FILE is needed');
  const name = values.name ?? readValue(HOST_OPTIONS.name.kind, hostname(), '--name');
  const common = { secretFile, logLevel, host: { name, slots }, contactFile };
  if (contacts !== undefined) {
    refuseAny(
      FOUNDING_OPTIONS,
      given,
      'and --join are mutually exclusive: the founder sets it for all who join',
    );
    const { rank, reuseRank, timeoutMs } = values;
    return { ...common, role: 'join', options: { listen, advertise, contacts, rank, reuseRank, timeoutMs } };
  }
  refuseAny(JOINING_OPTIONS, given, 'needs --join');
  const { radix, size, strategy, survivors, outageMs, profile = 'default' } = values;
  const { timeMs, intervalMs, probes } = { ...KEEPALIVE_PROFILES[profile], ...given };
  const keepalive = { timeMs, intervalMs, probes };
  return {
    ...common,
    role: 'found',
    options: { listen, advertise, radix, size, strategy, survivors, outageMs, keepalive },
  };
}

function readOptions(words: readonly string[]): GivenValues {
  const { found, rest, hasEnded } = scanFlags(words, flagsIn(GROUPS));
  if (rest[0] !== undefined && !hasEnded) throw usageError(`${quote(rest[0])} is not an option`);
  const values: GivenValues = {};
  const seen = new Set<unknown>();
  for (const { flag, given } of found) {
    // In a service's unit file, a second value is more likely a mistake than an override.
    if (seen.has(flag) && !flag.takesMany) throw usageError(`${given.flag} is given twice`);
    seen.add(flag);
    flag.apply(values, given);
  }
  return values;
}

function refuseAny(table: Readonly<Record<string, Option>>, given: GivenValues, why: string): void {
  const [, option] = Object.entries(table).find(([name]) => name in given) ?? [];
  if (option) throw usageError(`${longFlagOf(option)} ${why}`);
}
