import { parseCount } from '../../options/values.ts';
import { allocated, allocationSource, readNodeFile, type Scheduler } from './allocation.ts';

/** LSF gives the hosts in three forms, and leaves out a variable whose value would be too long. */
export const LSF: Scheduler = {
  name: 'lsf',
  title: 'LSF',
  isAllocated: (env) => Boolean(env.LSB_MCPU_HOSTS || env.LSB_DJOB_HOSTFILE || env.LSB_HOSTS),
  hostsIn({ LSB_MCPU_HOSTS: counted, LSB_DJOB_HOSTFILE: file, LSB_HOSTS: repeated = '' }) {
    if (counted) {
      return Array.from(counted.matchAll(/(\S+)\s*(\S*)/g), ([, name = '', slots = '']) =>
        allocated(name, parseCount(slots, `the slot count of ${name} in LSB_MCPU_HOSTS`)),
      );
    }
    return file ? readNodeFile(file) : (repeated.match(/\S+/g) ?? []).map((name) => allocated(name, 1));
  },
};

export const lsfSource = allocationSource(LSF, 50);
