/** The flags for hosts and placement: the declared ones, and prterun's older spellings of them. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { readValue } from '../../../daemon/cli/kinds.ts';
import { HOST_OPTIONS, PLACEMENT_OPTIONS } from '../../options/declared/hosts.ts';
import { count } from '../../options/values.ts';
import { type Apply, declaredFlags, fixed, type LaunchFlag, set } from '../draft.ts';

export const HOST_FLAGS: FlagGroup<LaunchFlag> = { title: 'Hosts', options: declaredFlags(HOST_OPTIONS) };

function modifier(word: string): Apply {
  return ({ mapModifiers }, { flag, value }) =>
    void mapModifiers.push(value === '' ? word : `${word}=${readValue(count(1), value, flag)}`);
}

export const PLACEMENT_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'Placement',
  options: [
    ...declaredFlags(PLACEMENT_OPTIONS),
    {
      names: ['rankfile', 'rf'],
      values: ['FILE'],
      help: 'Place each rank as its line says: rank 0=host slot=0-3',
      apply: set('mapBy', (path) => `rankfile:file=${path}`),
    },
    { names: ['pernode'], apply: ({ program }) => void (program.ranksPerHost = 1) },
    {
      names: ['npersocket'],
      values: ['N'],
      apply: set('mapBy', (value, flag) => `ppr:${readValue(count(1), value, flag)}:socket`),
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
