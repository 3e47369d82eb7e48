// All that the options and their files say about placement, read before any host is contacted.
import { LaunchError } from '../errors.ts';
import { type Host, HostResolver, type Pool, type PoolOptions } from '../hosts/pool.ts';
import { parseRankfile, type RankfileEntry } from '../hosts/rankfile.ts';
import { type TextFileReader, withPipesRead } from '../hosts/text-file.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { isPinned, type Mapping, parseMappings } from './mapping.ts';
import { programsOf } from './programs.ts';

export interface PlacementRequest {
  /** What holds for the whole job. If its programs are not all mapped alike, it has no binding and no pattern. */
  readonly mapping: Mapping;
  readonly resolver: HostResolver;
  readonly pools: readonly Pool[];
  readonly programs: readonly ProgramPlacement[];
  readonly rankfile: readonly RankfileEntry[] | undefined;
  /** The memory that each rank needs, or 0 if the user has not said. */
  readonly memoryBytes: number;
  /** 0 if the user has not asked for any. */
  readonly gpusPerRank: number;
  /** The job does the same work on any number of slots, as a task list does. */
  readonly isElastic: boolean;
}

export interface ProgramPlacement {
  /** Programs that are mapped alike have the same object. */
  readonly mapping: Mapping;
  readonly count: number | undefined;
  readonly ranksPerHost: number | undefined;
  /** An index into `pools`. */
  readonly pool: number;
}

/** Waits for the pipes among the request's files. Give the result to `readRequest`. */
export function requestFilesOf(options: LaunchOptions, signal: AbortSignal): Promise<TextFileReader> {
  const { file, layout } = parseMappings(options, programsOf(options)).job;
  const files = programsOf(options).flatMap(({ hostfile }): [string, string][] =>
    hostfile === undefined ? [] : [[hostfile, 'hostfile']],
  );
  if (file !== undefined) files.push([file, layout === 'rankfile' ? 'rankfile' : 'hostfile']);
  return withPipesRead(files, signal);
}

export function readRequest(
  options: LaunchOptions,
  env: NodeJS.ProcessEnv,
  context: Pick<PoolOptions, 'dvmHosts' | 'readFile' | 'directory'> = {},
): PlacementRequest {
  const given = programsOf(options);
  const { job: mapping, byProgram } = parseMappings(options, given);
  const resolver = new HostResolver({ ...options, ...context }, env, mapping.excludesThisMachine);
  const counted = byProgram.find(
    (each, index) => given[index]?.ranksPerHost !== undefined && (isPinned(each) || each.pattern),
  );
  if (counted)
    throw new LaunchError(`-N and --map-by ${counted.layout} both say how many ranks a host gets: use one`);
  // Programs that name the same hosts share their slots.
  const keys = given.map((program) => keyOf(namesHosts(program) && !mapping.file ? program : given[0]));
  const distinct = [...new Set(keys)];
  const named = distinct.map((key) => resolver.named(given[keys.indexOf(key)] as ProgramOptions));
  const programs = given.map(({ ranks, ranksPerHost }, index) => ({
    mapping: byProgram[index] as Mapping,
    count: ranks,
    ranksPerHost,
    pool: distinct.indexOf(keys[index] as string),
  }));
  const needs = {
    memoryBytes: options.memoryBytes ?? 0,
    gpusPerRank: options.gpusPerRank ?? 0,
    isElastic: options.tasks !== undefined,
  };
  if (mapping.file === undefined) {
    const pools = named.map((pool) => pool ?? resolver.thisMachine());
    return { mapping, resolver, pools, programs, rankfile: undefined, ...needs };
  }
  const { pool, rankfile } = readListFile(mapping.layout, mapping.file, resolver, named[0]);
  return { mapping, resolver, pools: [pool], programs, rankfile, ...needs };
}

/** Each host once, in the order given. */
export function hostsOf({ pools }: Pick<PlacementRequest, 'pools'>): Host[] {
  const hosts = new Map<string, Host>();
  for (const host of pools.flatMap((pool) => pool.hosts))
    if (!hosts.has(host.name)) hosts.set(host.name, host);
  return [...hosts.values()];
}

function namesHosts({ hosts, hostfile }: ProgramOptions): boolean {
  return hosts !== undefined || hostfile !== undefined;
}

function keyOf(program: ProgramOptions | undefined): string {
  return JSON.stringify([program?.hosts, program?.hostfile]);
}

/** Reads a rankfile or a `seq` file, which gives each rank's host. If `named` is given, it says how to reach them. */
function readListFile(
  layout: Mapping['layout'],
  path: string,
  resolver: HostResolver,
  named: Pool | undefined,
): { pool: Pool; rankfile: RankfileEntry[] | undefined } {
  const names = named?.hosts.map(({ name }) => name);
  const rankfile =
    layout === 'rankfile' ? parseRankfile(resolver.readFile(path, 'rankfile'), path, names) : undefined;
  const listed = rankfile
    ? resolver.poolOf(
        resolver.spell(
          rankfile.map(({ host }) => host),
          named?.hosts,
        ),
      )
    : (resolver.named({ hostfile: path }) as Pool);
  if (rankfile && listed.sequence.length < rankfile.length) {
    throw new LaunchError(`the rankfile ${path} uses a host that is excluded`);
  }
  const known = names && new Set(names);
  const stranger = listed.hosts.find(({ name }) => known?.has(name) === false);
  if (stranger) throw new LaunchError(`${path}: ${stranger.name} is not among the job's hosts`);
  return { pool: { hosts: (named ?? listed).hosts, sequence: listed.sequence }, rankfile };
}
