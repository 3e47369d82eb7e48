import type { Manual } from '../../daemon/cli/manual.ts';
import { RADIXRUN_FLAGS } from './command-line.ts';

export const RADIXRUN_MANUAL: Manual = {
  command: 'radixrun',
  usage: `Usage: radixrun [options] program [args...] [: [options] program [args...]]...

Runs a program on many hosts, and keeps going or says why not when one is lost.
A duration D is seconds, or has a unit: 500ms, 2m, 1h.`,
  groups: RADIXRUN_FLAGS,
  epilogue: `Examples:
  radixrun --local-hosts 4 --tag-output hostname       Try it on this machine
  radixrun --host 'node[1-8]:2' ./solver input.dat     16 ranks over ssh
  radixrun --hostfile hosts -N 1 -x 'OMP_*' ./solver   One rank on each host
  radixrun -H a,b:4 -n 1 ./master : -n 4 ./worker      Two programs in one job
  radixrun -H a,b,c --on-failure continue ./worker     Go on when a host dies
  radixrun -H a,b --tasks files.txt gzip {}            Once for each line of a file

Exit status:
  0        The job succeeded, and all its output was delivered
  123      Ranks or output were lost with a host
  124      A time limit ran out, or the job hung
  125      The job could not start
  126 127  The program is not executable, or not found
  other    That of the first rank to fail, or 128 + a signal`,
};
