// Combines the host sources into a pool: the list of hosts, with their slots, on which a program may run.
import { hostname } from 'node:os';
import type { LaunchAgent } from '../agents/agent.ts';
import { chooseAgent } from '../agents/choose.ts';
import type { AgentName } from '../agents/index.ts';
import { LaunchError } from '../errors.ts';
import { type HostEntry, parseHostOption } from './names.ts';
import { HOST_SOURCES } from './sources/index.ts';
import type { HostList, JobHostOptions, JobHostSource, ProgramHostOptions } from './sources/source.ts';
import { readTextFile, type TextFileReader } from './text-file.ts';
import { isThisMachine } from './this-machine.ts';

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

interface PoolOptions extends JobHostOptions {
  readonly exclude?: string | readonly string[] | undefined;
  readonly launcher?: AgentName | undefined;
  readonly readFile?: TextFileReader | undefined;
}

/** Finds the hosts of each of a job's programs, and the agent that starts their daemons. */
export class HostResolver {
  readonly agent: LaunchAgent<AgentName>;
  /** The hosts of the whole job, if a source gives them. A program can then only pick among these. */
  readonly #jobHosts: HostList | undefined;
  readonly #excluded: ReadonlySet<string>;
  readonly #excludesThisMachine: boolean;
  readonly readFile: TextFileReader;

  constructor(options: PoolOptions, env: NodeJS.ProcessEnv, excludesThisMachine = false) {
    const excluded = options.exclude === undefined ? [] : parseHostOption('--exclude', options.exclude);
    this.#excluded = new Set(excluded.map(({ name }) => name));
    this.#excludesThisMachine = excludesThisMachine;
    this.readFile = options.readFile ?? readTextFile;
    const { source, list } = readJobHosts(options, env) ?? {};
    this.#jobHosts = list;
    this.agent = chooseAgent(source?.fixesAgent ? undefined : options.launcher, source?.name);
    this.agent.checkEnvironment?.(env);
  }

  /** The pool of a program, or undefined if no source names any host. Files are read anew at each call. */
  named(program: ProgramHostOptions): Pool | undefined {
    let known = this.#jobHosts;
    for (const source of sourcesInOrder()) {
      if (source.scope !== 'program') continue;
      const list = source.read(program, this.readFile);
      if (list === undefined) continue;
      const entries = known ? pick(known, list.entries) : withDefaultSlots(list.entries, source.defaultSlots);
      known = { ...list, entries };
    }
    return known && this.poolOf(known.entries);
  }

  thisMachine(): Pool {
    return this.poolOf([{ name: hostname() }]);
  }

  poolOf(entries: readonly HostEntry[]): Pool {
    const hosts = merge(entries)
      .filter((host) => !this.#excluded.has(host.name) && !(this.#excludesThisMachine && isThisMachine(host)))
      .map((host) => ({ ...host, local: startsLocally(this.agent, host) }));
    if (hosts.length === 0) throw new LaunchError('no host is left once the excluded ones are taken out');
    const kept = new Set(hosts.map(({ name }) => name));
    return { hosts, sequence: entries.map(({ name }) => name).filter((name) => kept.has(name)) };
  }
}

/** Whether the daemon of this host is started directly, and not through `agent`. */
export function startsLocally({ scope }: LaunchAgent, host: HostEntry): boolean {
  return scope === 'this-machine' || (scope === 'any-host' && isThisMachine(host));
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
