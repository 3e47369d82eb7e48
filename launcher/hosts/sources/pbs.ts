import { allocationSource, readNodeFile, type Scheduler } from './allocation.ts';

/** OpenPBS, PBS Professional and Torque. The node file has a line for each rank that was asked for. */
export const PBS: Scheduler = {
  name: 'pbs',
  title: 'PBS',
  isAllocated: (env) => Boolean(env.PBS_NODEFILE),
  hostsIn: (env) => readNodeFile(env.PBS_NODEFILE ?? ''),
};

export const pbsSource = allocationSource(PBS, 40);
