import { parseCount } from '../../options/values.ts';
import { allocationSource, readNodeFile, type Scheduler } from './allocation.ts';

/** A job in a parallel environment has a file with a line for each queue on each host: `host slots queue cores`. */
export const GRID_ENGINE: Scheduler = {
  name: 'sge',
  title: 'Grid Engine',
  isAllocated: (env) => Boolean(env.PE_HOSTFILE),
  hostsIn: (env) =>
    readNodeFile(env.PE_HOSTFILE ?? '', ([slots = '']) => parseCount(slots, 'the slot count')),
};

export const gridEngineSource = allocationSource(GRID_ENGINE, 60);
