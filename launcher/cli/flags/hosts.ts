import { LaunchError } from '../../errors.ts';
import { parseCount } from '../../options/values.ts';
import { type Apply, type Draft, fixed, set, text } from '../draft.ts';
import type { OptionGroup } from '../scan.ts';

export const HOST_FLAGS: OptionGroup<Draft> = {
  title: 'Hosts',
  options: [
    {
      names: ['H', 'host', 'hosts'],
      values: ['LIST'],
      help: 'Hosts and their slots, as in a:4,user@b,node[01-16]:8',
      apply({ program }, { value }) {
        program.hosts = [program.hosts ?? [], value].flat();
      },
    },
    {
      names: ['hostfile', 'machinefile'],
      values: ['FILE'],
      help: 'One host a line, with slots=N, max_slots=N and port=N',
      apply({ program }, { flag, value }) {
        if (program.hostfile !== undefined)
          throw new LaunchError(`${flag} is given twice: join the files into one`);
        program.hostfile = value;
      },
    },
    {
      names: ['exclude'],
      values: ['LIST'],
      help: 'Hosts to leave out',
      apply({ options }, { value }) {
        options.exclude = [options.exclude ?? [], value].flat();
      },
    },
    {
      names: ['local-hosts'],
      values: ['N[:k]'],
      help: 'N daemons on this machine, with k slots each (1), to try things without ssh',
      apply: text('localHosts'),
    },
    {
      names: ['ignore-allocation'],
      help: 'Inside a Slurm job, use the hosts given and ssh',
      apply: fixed('ignoreAllocation', true),
    },
  ],
};

const modifier =
  (word: string): Apply =>
  ({ mapModifiers }, { flag, value }) =>
    void mapModifiers.push(value === '' ? word : `${word}=${parseCount(value, flag)}`);

const ranksPerHost: Apply = ({ program }, { flag, value }) => {
  program.ranksPerHost = parseCount(value || '1', flag);
};

export const PLACEMENT_FLAGS: OptionGroup<Draft> = {
  title: 'Placement',
  options: [
    {
      names: ['n', 'np', 'c'],
      values: ['N'],
      help: 'Run N ranks. By default, one for each slot',
      apply({ program }, { flag, value }) {
        program.ranks = parseCount(value, flag);
      },
    },
    {
      names: ['N', 'npernode', 'ppn'],
      values: ['N'],
      help: 'Run N ranks on each host',
      apply: ranksPerHost,
    },
    {
      names: ['map-by'],
      values: ['POLICY'],
      help: 'slot (default), node, seq, ppr:N:node, core, socket or numa; then :PE=n, :OVERSUBSCRIBE, :NOLOCAL',
      sameForAll: true,
      apply: text('mapBy'),
    },
    {
      names: ['rank-by'],
      values: ['ORDER'],
      help: 'Number the ranks by slot or by node',
      sameForAll: true,
      apply: text('rankBy'),
    },
    {
      names: ['bind-to'],
      values: ['OBJECT'],
      help: 'none (default), hwthread, core, numa or socket',
      sameForAll: true,
      apply: text('bindTo'),
    },
    {
      names: ['rankfile', 'rf'],
      values: ['FILE'],
      help: 'Place each rank as its line says: rank 0=host slot=0-3',
      apply: set('mapBy', (path) => `rankfile:file=${path}`),
    },
    { names: ['oversubscribe'], help: 'Allow more ranks than slots', apply: fixed('oversubscribe', true) },
    { names: ['pernode'], apply: ranksPerHost },
    {
      names: ['npersocket'],
      values: ['N'],
      apply: set('mapBy', (value, flag) => `ppr:${parseCount(value, flag)}:socket`),
    },
    { names: ['ppr'], values: ['N:OBJECT'], apply: set('mapBy', (pattern) => `ppr:${pattern}`) },
    { names: ['bynode'], apply: fixed('mapBy', 'node') },
    { names: ['byslot'], apply: fixed('mapBy', 'slot') },
    { names: ['bycore'], apply: fixed('mapBy', 'core') },
    { names: ['bind-to-core'], apply: fixed('bindTo', 'core') },
    { names: ['bind-to-socket'], apply: fixed('bindTo', 'socket') },
    { names: ['cpus-per-proc', 'cpus-per-rank'], values: ['N'], apply: modifier('pe') },
    { names: ['nolocal'], apply: modifier('nolocal') },
    { names: ['nooversubscribe'], apply: modifier('nooversubscribe') },
    { names: ['use-hwthread-cpus'], apply: modifier('hwtcpus') },
  ],
};
