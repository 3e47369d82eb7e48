// Combines the host sources into a pool: the list of hosts, with their slots, on which a program may run.
import { hostname } from 'node:os';
import type { LaunchAgent } from '../agents/agent.ts';
import { chooseAgent } from '../agents/choose.ts';
import type { AgentName } from '../agents/index.ts';
import { LaunchError } from '../errors.ts';
import { type Exclusion, excludedNames, warningOfUnmatched } from './exclusions.ts';
import { HostDirectory } from './identity/directory.ts';
import { type HostEntry, parseHost, parseHostOption, splitHostList } from './names.ts';
import { HOST_SOURCES } from './sources/index.ts';
import type { HostList, JobHostOptions, JobHostSource, ProgramHostOptions } from './sources/source.ts';
import { readTextFile, type TextFileReader } from './text-file.ts';

/** Without `slots`, a host has one for each core. */
export interface Host extends HostEntry {
  /** Whether its daemon is started directly, as a child of this process. */
  readonly local: boolean;
}

export interface Pool {
  /** Each host once, in the order of first mention. */
  readonly hosts: readonly Host[];
  /** The name at each mention, repeats included. `--map-by seq` follows it. */
  readonly sequence: readonly string[];
}

export interface PoolOptions extends JobHostOptions {
  readonly exclude?: string | readonly string[] | undefined;
  readonly launcher?: AgentName | undefined;
  readonly defaultSlots?: number | undefined;
  readonly readFile?: TextFileReader | undefined;
  /** Without it, names are compared by their spelling alone. */
  readonly directory?: HostDirectory | undefined;
}

/** Finds the hosts of each of a job's programs, and the agent that starts their daemons. */
export class HostResolver {
  readonly agent: LaunchAgent<AgentName>;
  readonly readFile: TextFileReader;
  /** Give it to a later resolver for the same job, so that each host keeps its name. */
  readonly directory: HostDirectory;
  /** The hosts of the whole job, if a source gives them. A program can then only pick among these. */
  readonly #jobHosts: HostList | undefined;
  /** The hosts of a program that names none, if a source gives them. */
  readonly #defaultHosts: HostList | undefined;
  readonly #exclusions: readonly Exclusion[];
  readonly #excludesThisMachine: boolean;
  readonly #defaultSlots: number | undefined;
  readonly #warnings = new Set<string>();

  constructor(options: PoolOptions, env: NodeJS.ProcessEnv, excludesThisMachine = false) {
    this.#exclusions = options.exclude === undefined ? [] : parseExclusions(options.exclude);
    this.#excludesThisMachine = excludesThisMachine;
    this.#defaultSlots = options.defaultSlots;
    this.readFile = options.readFile ?? readTextFile;
    const { source, list } = readJobHosts(options, env) ?? {};
    this.#jobHosts = source?.yieldsToNamedHosts ? undefined : list;
    this.#defaultHosts = source?.yieldsToNamedHosts ? list : undefined;
    this.agent = chooseAgent(source?.fixesAgent ? undefined : options.launcher, source?.name);
    this.agent.checkEnvironment?.(env);
    this.directory = options.directory ?? new HostDirectory();
    this.directory.hasLabels = this.agent.scope === 'this-machine';
    for (const host of this.#jobHosts?.entries ?? []) this.directory.add(host);
  }

  /** The pool of a program, or undefined if no source names any host. Files are read anew at each call. */
  named(program: ProgramHostOptions): Pool | undefined {
    let known = this.#jobHosts;
    for (const source of sourcesInOrder()) {
      if (source.scope !== 'program') continue;
      const list = source.read(program, this.readFile);
      if (list === undefined) continue;
      const wanted = this.#withoutExclusions(list, this.spell(list.entries, known?.entries));
      const entries = known
        ? pick(known, wanted)
        : withDefaultSlots(wanted, source.defaultSlots ?? this.#defaultSlots);
      known = { entries, description: list.description };
    }
    if (known) return this.poolOf(known.entries);
    return this.#defaultHosts && this.poolOf(this.spell(this.#defaultHosts.entries));
  }

  thisMachine(): Pool {
    return this.poolOf(this.spell([{ name: hostname(), slots: this.#defaultSlots }]));
  }

  /** Gives each entry the one name that its host has in this job. With `among`, the entries pick from those hosts. */
  spell(entries: readonly HostEntry[], among?: readonly HostEntry[]): HostEntry[] {
    const { directory } = this;
    const offered = among && new Set(among.map(({ name }) => name));
    return entries.map((entry) => {
      const name = offered
        ? directory.namesOf(entry).find((each) => offered.has(each))
        : directory.adopt(entry);
      return name === undefined || name === entry.name ? entry : { ...entry, name };
    });
  }

  /** The entries must have the names that `spell` gives. */
  poolOf(entries: readonly HostEntry[]): Pool {
    const excluded = excludedNames(this.#exclusions, this.directory);
    const hosts = merge(entries)
      .filter(
        (host) => !excluded.has(host.name) && !(this.#excludesThisMachine && this.directory.isHere(host)),
      )
      .map((host) => ({ ...host, local: this.#startsLocally(host) }));
    if (hosts.length === 0) throw new LaunchError('no host is left once the excluded ones are taken out');
    const kept = new Set(hosts.map(({ name }) => name));
    return { hosts, sequence: entries.map(({ name }) => name).filter((name) => kept.has(name)) };
  }

  /** Call it once all of the job's pools have been read. */
  warnings(): string[] {
    const isKnown = (host: HostEntry): boolean => this.directory.namesOf(host).length > 0;
    const unmatched = warningOfUnmatched('--exclude', this.#exclusions, isKnown);
    return [...this.#warnings, ...(unmatched === undefined ? [] : [unmatched])];
  }

  #withoutExclusions({ exclusions, origin = '' }: HostList, entries: HostEntry[]): HostEntry[] {
    if (!exclusions?.length) return entries;
    const listed = new Set(entries.map(({ name }) => name));
    // A file may list a host that the job's other sources lack, and take it out again.
    const meaningsOf = (host: HostEntry): string[] => [host.name, ...this.directory.namesOf(host)];
    const warning = warningOfUnmatched(origin, exclusions, (host) =>
      meaningsOf(host).some((name) => listed.has(name)),
    );
    if (warning !== undefined) this.#warnings.add(warning);
    const excluded = new Set(exclusions.flatMap(({ hosts }) => hosts.flatMap(meaningsOf)));
    const kept = entries.filter(({ name }) => !excluded.has(name));
    if (kept.length === 0) throw new LaunchError(`${origin} lists no hosts but those that it excludes`);
    return kept;
  }

  /** Whether the daemon of this host is started directly, and not through the agent. */
  #startsLocally(host: HostEntry): boolean {
    const { scope } = this.agent;
    if (scope !== 'any-host') return scope === 'this-machine';
    // A DVM or Slurm calls a machine as it calls itself, so their many hosts need not be looked up.
    return this.#jobHosts ? this.directory.isPlainlyHere(host) : this.directory.isHere(host);
  }
}

function parseExclusions(list: string | readonly string[]): Exclusion[] {
  // This refuses a list that is too long before its words are written out one by one.
  parseHostOption('--exclude', list);
  return splitHostList([list].flat().join()).map((word) => ({ word, hosts: parseHost(word) }));
}

function sourcesInOrder(): typeof HOST_SOURCES {
  return HOST_SOURCES.toSorted((a, b) => a.precedence - b.precedence);
}

function readJobHosts(
  options: JobHostOptions,
  env: NodeJS.ProcessEnv,
): { source: JobHostSource; list: HostList } | undefined {
  for (const source of sourcesInOrder()) {
    if (source.scope !== 'job') continue;
    const list = source.read(options, env);
    if (list !== undefined) return { source, list };
  }
  return undefined;
}

function withDefaultSlots(entries: readonly HostEntry[], slots: number | undefined): readonly HostEntry[] {
  return slots === undefined ? entries : entries.map((entry) => ({ ...entry, slots: entry.slots ?? slots }));
}

/** Picks the `wanted` hosts from `known`, in the order wanted. What `wanted` says of a host overrides `known`. */
function pick(known: HostList, wanted: readonly HostEntry[]): HostEntry[] {
  const byName = new Map(merge(known.entries).map((host) => [host.name, host]));
  const mentions = new Map<string, number>();
  for (const { name } of wanted) mentions.set(name, (mentions.get(name) ?? 0) + 1);
  return wanted.map((entry) => {
    const host = byName.get(entry.name);
    if (!host) throw new LaunchError(`the host ${entry.name} is not among ${known.description}`);
    const slots = entry.slots ?? (mentions.get(entry.name) === 1 ? host.slots : 1);
    return { ...host, ...definedOf(entry), slots };
  });
}

/** Adds up the mentions of each host. If a host has several, each mention without a count adds one slot. */
function merge(entries: readonly HostEntry[]): HostEntry[] {
  const hosts = new Map<string, HostEntry>();
  for (const entry of entries) {
    const before = hosts.get(entry.name);
    hosts.set(entry.name, before ? combine(before, entry) : entry);
  }
  return [...hosts.values()];
}

function combine(before: HostEntry, entry: HostEntry): HostEntry {
  for (const key of ['user', 'port'] as const) {
    if (before[key] !== undefined && entry[key] !== undefined && before[key] !== entry[key]) {
      throw new LaunchError(
        `${entry.name} is given with the ${key}s ${before[key]} and ${entry[key]}: use one, or an ssh alias for each`,
      );
    }
  }
  const slots = (before.slots ?? 1) + (entry.slots ?? 1);
  const caps = [before, entry].flatMap((mention) => mention.maxSlots ?? []);
  return {
    ...before,
    ...definedOf(entry),
    slots,
    maxSlots: caps.length > 0 ? Math.max(slots, ...caps) : undefined,
  };
}

function definedOf(entry: HostEntry): Partial<HostEntry> {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== undefined));
}
