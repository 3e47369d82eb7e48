import { allocationSource, readNodeFile, type Scheduler } from './allocation.ts';

/** OpenPBS, PBS Professional and Torque. The node file has a line for each rank that was asked for. */
export const PBS: Scheduler = {
  name: 'pbs',
  title: 'PBS',
  isAllocated: (env) => Boolean(env.PBS_NODEFILE),
  hostsIn(env) {
    const entries = readNodeFile(env.PBS_NODEFILE ?? '');
    // The usual request for one machine, `select=1:ncpus=8`, names processors and no ranks.
    const processors = Number(env.NCPUS);
    const isOneChunk = entries.length === 1 && Number.isInteger(processors) && processors > 1;
    return isOneChunk ? entries.map((entry) => ({ ...entry, slots: processors })) : entries;
  },
};

export const pbsSource = allocationSource(PBS, 40);
