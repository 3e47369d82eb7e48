import type { Layout, Node, Place } from '../../../lib/jobs/mpi/layout.ts';
import { entry, field, info, int32, join, string, value } from './encode.ts';

export interface JobFacts {
  readonly namespace: string;
  readonly layout: Layout;
  /** Where ranks keep their files on this host. */
  readonly directory: string;
  readonly oversubscribed: boolean;
}

/** All that a rank learns of its job before it asks for anything else. It is the same for a host's ranks. */
export function jobInfo({
  namespace,
  layout: { nodes, places },
  directory,
  oversubscribed,
}: JobFacts): Buffer {
  return Buffer.concat([
    field(string(namespace)),
    ...['pmix.job.size', 'pmix.max.size', 'pmix.univ.size'].map((key) =>
      entry(key, value.u32(places.length)),
    ),
    ...['pmix.tmpdir', 'pmix.nsdir'].map((key) => entry(key, value.string(directory))),
    // Ranks then yield while they wait, rather than spin.
    ...(oversubscribed ? [entry('pmix.ndosub', value.bool(true))] : []),
    ...nodes.map(nodeEntry),
    ...places.map(rankEntry),
  ]);
}

function nodeEntry({ id, name, ranks }: Node): Buffer {
  const infos = [
    info('pmix.hname', value.string(name)),
    info('pmix.nodeid', value.u32(id)),
    info('pmix.lpeers', value.string(ranks.join(','))),
    info('pmix.local.size', value.u32(ranks.length)),
  ];
  return entry('pmix.node.arr', value.infos(infos));
}

function rankEntry({ node, localRank, program }: Place, rank: number): Buffer {
  const facts = join(
    field(int32(rank)),
    entry('pmix.lrank', value.u16(localRank)),
    entry('pmix.nrank', value.u16(localRank)),
    entry('pmix.appnum', value.u32(program)),
    entry('pmix.hname', value.string(node.name)),
    entry('pmix.nodeid', value.u32(node.id)),
  );
  return entry('pmix.pblob', value.blob(facts));
}
