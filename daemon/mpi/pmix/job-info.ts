// All that a rank learns of a world before it asks for anything else. It is the same for a host's ranks.

import { type Layout, layoutOf, type Node, type Place } from '../../../lib/jobs/mpi/layout.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import { runsOf } from '../../../lib/jobs/text.ts';
import { type WorldId, worldKey } from '../../../lib/jobs/wire/dynamic.ts';
import { localityOf } from '../locality.ts';
import type { WorldNames } from '../names.ts';
import { processMapping } from '../pmi/mapping.ts';
import { entry, field, info, int32, join, string, value } from './encode.ts';

/** MPICH copies the mapping into this much. Without one it asks for each node's ranks. */
const MAPPING_BYTES = 1024;

export interface HostFacts {
  readonly host: string;
  /** Where ranks keep their files on this host. */
  readonly directory: string;
  readonly oversubscribed: boolean;
}

export class JobInfos {
  readonly own: Buffer;
  readonly #job: MpiJob;
  readonly #names: WorldNames;
  readonly #host: string;
  /** A host's ranks connect together, so the last one is asked for again. */
  #other: { readonly key: string; readonly bytes: Buffer } | undefined;

  constructor(job: MpiJob, names: WorldNames, { host, directory, oversubscribed }: HostFacts) {
    const { id, origin } = job.world;
    this.#job = job;
    this.#names = names;
    this.#host = host;
    const parent = origin && { namespace: names.namespaceOf(origin.parent.world), rank: origin.parent.rank };
    const ofSpawn = parent
      ? [entry('pmix.spawned', value.bool(true)), entry('pmix.parent', value.proc(parent))]
      : [];
    this.own = join(
      this.#describe(id, job.layout, ofSpawn),
      entry('pmix.univ.size', value.u32(job.universeSize)),
      ...['pmix.tmpdir', 'pmix.nsdir'].map((key) => entry(key, value.string(directory))),
      // Ranks then yield while they wait, rather than spin.
      ...(oversubscribed ? [entry('pmix.ndosub', value.bool(true))] : []),
    );
  }

  ofOther(world: WorldId): Buffer {
    const key = worldKey(world);
    if (this.#other?.key !== key)
      this.#other = {
        key,
        bytes: this.#describe(world, layoutOf(this.#job.meetings.viewOf(world)?.ranks ?? []), []),
      };
    return this.#other.bytes;
  }

  /** `extras` are said of each rank on this host. */
  #describe(world: WorldId, { nodes, places }: Layout, extras: readonly Buffer[]): Buffer {
    const nodeList = nodes.map(({ name }) => name).join();
    const mapping = processMapping(places.map(({ node }) => node.id));
    const programs = new Set(places.map(({ program }) => program));
    return Buffer.concat([
      field(string(this.#names.namespaceOf(world))),
      ...['pmix.job.size', 'pmix.max.size'].map((key) => entry(key, value.u32(places.length))),
      entry('pmix.job.napps', value.u32(programs.size)),
      entry('pmix.num.nodes', value.u32(nodes.length)),
      entry('pmix.nlist', value.string(nodeList)),
      entry('pmix.nmap', value.string(`raw:${nodeList}`)),
      entry('pmix.pmap', value.string(`raw:${nodes.map(({ ranks }) => ranks.join()).join(';')}`)),
      ...(mapping.length < MAPPING_BYTES ? [entry('pmix.anlmap', value.string(mapping))] : []),
      ...nodes.map(nodeEntry),
      ...places.map((place, rank) =>
        rankEntry(place, rank, place.node.name === this.#host ? [...localityEntries(place), ...extras] : []),
      ),
    ]);
  }
}

function nodeEntry({ id, name, ranks }: Node): Buffer {
  const infos = [
    info('pmix.hname', value.string(name)),
    info('pmix.nodeid', value.u32(id)),
    info('pmix.lpeers', value.string(ranks.join(','))),
    info('pmix.local.size', value.u32(ranks.length)),
    info('pmix.lldr', value.rank(ranks[0] ?? 0)),
  ];
  return entry('pmix.node.arr', value.infos(infos));
}

function localityEntries({ cpus }: Place): Buffer[] {
  const texts = { 'pmix.locstr': localityOf(cpus), 'pmix.cpuset': runsOf(cpus).join() };
  return Object.entries(texts).flatMap(([key, text]) =>
    text === '' ? [] : [entry(key, value.string(text))],
  );
}

function rankEntry({ node, localRank, program }: Place, rank: number, extras: readonly Buffer[]): Buffer {
  const facts = join(
    field(int32(rank)),
    entry('pmix.lrank', value.u16(localRank)),
    entry('pmix.nrank', value.u16(localRank)),
    entry('pmix.appnum', value.u32(program)),
    entry('pmix.hname', value.string(node.name)),
    entry('pmix.nodeid', value.u32(node.id)),
    ...extras,
  );
  return entry('pmix.pblob', value.blob(facts));
}
