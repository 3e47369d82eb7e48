const DEBUGGER = 'start the ranks under a debugger, as in: radixrun -n 2 gdb -batch -ex run -ex bt ./program';
const FILES = 'use --output file=NAME.%r:pattern';
const DVM = 'use radixctl start and --dvm';

/** The options of prterun, mpirun and MPICH's mpiexec that radixrun lacks, each with the nearest thing that it has. */
export const UNSUPPORTED: ReadonlyMap<string, string> = new Map(
  Object.entries({
    'add-host': 'use --host, or radixctl grow on a DVM',
    'add-hostfile': 'use --hostfile, or radixctl grow on a DVM',
    'max-vm-size': 'only the hosts that get ranks are contacted; use -n and --exclude',
    'launch-agent': 'radixrun sends its own daemon; see --ssh-agent and --remote-node',
    'set-cwd-to-session-dir': 'use --wdir; with --preload-files the ranks start among the files',
    xterm: 'use --output dir=DIR for a file for each rank',
    'display-topo': 'use --display map',
    'report-uri': DVM,
    'system-server': DVM,
    'stop-on-exec': DEBUGGER,
    'stop-in-init': DEBUGGER,
    'stop-in-app': DEBUGGER,
    'set-sid': 'run radixrun through setsid',
    keepalive: 'the job ends with the launcher; see --keepalive-time for silent hosts',
    pset: 'MPI Sessions have only the standard process sets; use " : " to run several programs',
    'outfile-pattern': FILES,
    'errfile-pattern': FILES,
    'prepend-pattern': 'use -l, or --output tag-detailed',
    'print-all-exitcodes': 'use --events FILE',
    'enable-x': 'use --ssh-args -X',
    membind: 'run the program through numactl',
    'gpu-support': 'pass what the library needs with --mca or -x',
  }),
);
