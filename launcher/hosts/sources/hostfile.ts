import { quote } from '../../../daemon/cli/kinds.ts';
import { didYouMean } from '../../../daemon/cli/nearest.ts';
import { LaunchError } from '../../errors.ts';
import { LAUNCHER_LIMITS } from '../../limits.ts';
import { parseBoolean, parseCount, parseInteger, parsePort, parseSizeBytes } from '../../options/values.ts';
import type { Exclusion } from '../exclusions.ts';
import { checkEntryCount, type Counted, type HostEntry, parseHostPattern, parseUser } from '../names.ts';
import { forEachLine, readTextFile } from '../text-file.ts';
import type { ProgramHostSource } from './source.ts';

/** `--hostfile FILE`. */
export const hostfileSource: ProgramHostSource = {
  name: 'hostfile',
  scope: 'program',
  precedence: 10,
  read: ({ hostfile }, readFile) =>
    hostfile === undefined
      ? undefined
      : {
          ...readHostfile(hostfile, readFile),
          description: `those of ${hostfile}`,
          origin: `the hostfile ${hostfile}`,
        },
};

type Attributes = Omit<HostEntry, 'name'>;

export interface Hostfile {
  /** One for each mention of a host, in the file's order. */
  readonly entries: HostEntry[];
  /** Its `^host` lines, which are yet to be applied. */
  readonly exclusions: Exclusion[];
}

/** One line of a hostfile. */
interface Listing {
  readonly word: string;
  readonly hosts: Counted<HostEntry>;
  readonly attributes: Attributes;
}

const slots = (value: string): Attributes => ({ slots: parseCount(value, 'the slot count') });
const user = (value: string): Attributes => ({ user: parseUser(value) });
const maxSlots = (value: string): Attributes => ({ maxSlots: parseCount(value, 'max_slots') });

/** What can follow a host on its line. */
const KEYS = new Map<string, (value: string) => Attributes>([
  ['slots', slots],
  ['cpu', slots],
  ['count', slots],
  ['max_slots', maxSlots],
  ['max-slots', maxSlots],
  ['user', user],
  ['username', user],
  ['port', (value) => ({ port: parsePort(value, 'the port') })],
  ['group', (value) => ({ group: value })],
  ['preemptible', (value) => ({ preemptible: parseBoolean(value, 'preemptible') })],
  ['gpus', (value) => ({ gpus: parseInteger(value, 'gpus', 0, LAUNCHER_LIMITS.maxGpus) })],
  ['mem', (value) => ({ memoryBytes: parseSizeBytes(value, 'mem') })],
]);

export function readHostfile(path: string, readFile = readTextFile): Hostfile {
  return parseHostfile(readFile(path, 'hostfile'), path);
}

export function parseHostfile(text: string, path: string): Hostfile {
  const listings: Listing[] = [];
  const removals: Listing[] = [];
  // Every mention counts, also one that removes a host again. No range is written out until all are counted.
  let mentions = 0;
  forEachLine(text, path, (line) => {
    const removes = line.startsWith('^');
    const listing = parseLine(removes ? line.slice(1).trimStart() : line);
    mentions += listing.hosts.count;
    checkEntryCount(mentions);
    (removes ? removals : listings).push(listing);
  });
  const entries = listings.flatMap(({ hosts, attributes }) =>
    hosts.writeOut().map((host) => ({ ...host, ...attributes })),
  );
  if (entries.length === 0) throw new LaunchError(`the hostfile ${path} lists no hosts`);
  return { entries, exclusions: removals.map(({ word, hosts }) => ({ word, hosts: hosts.writeOut() })) };
}

function parseLine(line: string): Listing {
  const [host = '', ...words] = line.split(' ');
  const hosts = parseHostPattern(host);
  const named = hosts.slots;
  let attributes: Attributes = named === undefined ? {} : { slots: named };
  for (const word of words) {
    const attribute = parseAttribute(word);
    if (Object.keys(attribute).some((key) => key in attributes || (key === 'user' && host.includes('@')))) {
      throw new LaunchError(`${quote(word)} sets what this line has set already`);
    }
    attributes = { ...attributes, ...attribute };
  }
  const { maxSlots: cap, slots: count = cap } = attributes;
  if (cap !== undefined && count !== undefined && cap < count) {
    throw new LaunchError(`max_slots=${cap} is less than slots=${count}`);
  }
  return { word: host, hosts, attributes: { ...attributes, slots: count } };
}

function parseAttribute(word: string): Attributes {
  const equals = word.indexOf('=');
  if (equals < 0) {
    const hint = /^\d+$/.test(word) ? `write slots=${word}` : 'a line has one host, then words like slots=4';
    throw new LaunchError(`${quote(word)} is not KEY=VALUE: ${hint}`);
  }
  const key = word.slice(0, equals).toLowerCase();
  const parse = KEYS.get(key);
  if (!parse) throw new LaunchError(`unknown key ${quote(key)}${didYouMean(key, [...KEYS.keys()])}`);
  if (equals === word.length - 1) throw new LaunchError(`${key} has no value`);
  return parse(word.slice(equals + 1));
}
