/** The options that say which hosts a job has, and where on them its ranks go. */

import { type Kind, LIST, NON_EMPTY_STRING, SWITCH, TEXT, usageError } from '../../../daemon/cli/kinds.ts';
import * as v from '../../../lib/valibot.ts';
import { count } from '../values.ts';
import type { Section } from './table.ts';

/** A word is kept whole, because a comma can also stand inside a range such as `node[1,3]`. */
const HOST_LIST: Kind<string | readonly string[]> = {
  schema: v.union([NON_EMPTY_STRING, LIST.schema], 'a string that is not empty, or an array of them'),
  placeholder: 'LIST',
  parse: (text) => [text],
  merge: (earlier, later) => [earlier, later].flat(),
};

const HOSTFILE: Kind<string> = {
  ...TEXT,
  placeholder: 'FILE',
  merge(_earlier, _later, flag) {
    throw usageError(`${flag} is given twice: join the files into one`);
  },
};

export const HOST_OPTIONS = {
  hosts: {
    names: ['H', 'host', 'hosts'],
    kind: HOST_LIST,
    perProgram: true,
    help: 'Hosts and their slots, as in a:4,user@b,node[01-16]:8',
  },
  hostfile: {
    names: ['hostfile', 'machinefile'],
    kind: HOSTFILE,
    perProgram: true,
    help: 'One host a line, with slots=N, max_slots=N and port=N',
  },
  defaultSlots: {
    names: ['default-slots'],
    kind: count(1),
    help: 'The slots of a host that has no count in its hostfile. By default, its cores',
  },
  exclude: { names: ['exclude'], kind: HOST_LIST, help: 'Hosts to leave out' },
  localHosts: {
    names: ['local-hosts'],
    kind: {
      schema: v.union([count(1).schema, NON_EMPTY_STRING], "a whole number from 1, or a string like '4:2'"),
      placeholder: 'N[:k]',
      parse: (text) => text,
    },
    help: 'N daemons on this machine, with k slots each (1), to try things without ssh',
  },
  ignoreAllocation: {
    names: ['ignore-allocation'],
    kind: SWITCH,
    help: "Inside a scheduler's job, use the hosts given and ssh",
  },
} satisfies Section;

export const PLACEMENT_OPTIONS = {
  ranks: {
    names: ['n', 'np', 'c'],
    kind: count(1),
    perProgram: true,
    help: 'Run N ranks. By default, one for each slot',
  },
  ranksPerHost: {
    names: ['N', 'npernode', 'ppn'],
    kind: count(1),
    perProgram: true,
    help: 'Run N ranks on each host',
  },
  mapBy: {
    names: ['map-by'],
    kind: TEXT,
    placeholder: 'POLICY',
    perProgram: true,
    firstIsDefault: true,
    help: 'slot (default), node, cycle, seq, ppr:N:node, core, l3cache, numa or socket; then :PE=n, :OVERSUBSCRIBE, :NOLOCAL',
  },
  rankBy: {
    names: ['rank-by'],
    kind: TEXT,
    placeholder: 'ORDER',
    sameForAll: true,
    help: 'Number the ranks by slot or by node',
  },
  bindTo: {
    names: ['bind-to'],
    kind: TEXT,
    placeholder: 'OBJECT',
    perProgram: true,
    firstIsDefault: true,
    help: 'none (default), hwthread, core, l2cache, l3cache, numa or socket',
  },
  cpuSet: {
    names: ['cpu-set', 'cpu-list'],
    kind: TEXT,
    placeholder: 'CORES',
    perProgram: true,
    firstIsDefault: true,
    help: "Use only these of each host's cores, as in 0-3,8",
  },
  oversubscribe: { names: ['oversubscribe'], kind: SWITCH, help: 'Allow more ranks than slots' },
} satisfies Section;
