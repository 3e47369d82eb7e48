const DEBUGGER = 'start the ranks under a debugger, as in: radixrun -n 2 gdb -batch -ex run -ex bt ./program';
const PREFIX =
  'radixrun sends its own daemon. For the ranks, use -x PATH -x LD_LIBRARY_PATH; for Node, --remote-node';
const ENVIRONMENT = 'use -x NAME=value, or run the program through env';
const LOGS = 'use --log-level debug';
const QUIET = 'leave it out, since radixrun prints only warnings and errors';
const DVM = 'use radixctl start and --dvm';

/** The options of prterun, mpirun and MPICH's mpiexec that radixrun lacks, each with the nearest thing that it has. */
export const UNSUPPORTED: ReadonlyMap<string, string> = new Map(
  Object.entries({
    'add-host': 'use --host, or radixctl grow on a DVM',
    'add-hostfile': 'use --hostfile, or radixctl grow on a DVM',
    'default-hostfile': 'use --hostfile',
    'max-vm-size': 'only the hosts that get ranks are contacted; use -n and --exclude',
    app: 'give the programs on the command line, with " : " between them',
    tune: 'use --mca and -x',
    am: 'use --mca',
    path: 'use -x PATH=…',
    'append-env': ENVIRONMENT,
    'prepend-env': ENVIRONMENT,
    'unset-env': 'run the program through env -u NAME',
    prefix: PREFIX,
    'pmix-prefix': PREFIX,
    'app-pmix-prefix': PREFIX,
    'no-app-prefix': PREFIX,
    'launch-agent': 'radixrun sends its own daemon; see --ssh-agent and --remote-node',
    'set-cwd-to-session-dir': 'use --wdir; with --preload-files the ranks start among the files',
    tmpdir: 'set TMPDIR on the hosts, or use -x TMPDIR=… for the ranks',
    'cpu-list': 'use --rankfile, or --bind-to with --map-by :PE=n',
    'cpu-set': 'use --rankfile, or --bind-to with --map-by :PE=n',
    xml: 'use --events FILE for JSON, and --output tag',
    xterm: 'use --output dir=DIR for a file for each rank',
    'display-allocation': 'use --display map',
    'display-topo': 'use --display map',
    'do-not-resolve': 'radixrun leaves names to ssh; see --do-not-launch',
    'report-pid': 'the shell has it as $!; --events FILE has those of the daemons and ranks',
    'report-uri': DVM,
    'system-server': DVM,
    'report-child-jobs-separately': 'jobs cannot spawn others; see --events',
    'stop-on-exec': DEBUGGER,
    'stop-in-init': DEBUGGER,
    'stop-in-app': DEBUGGER,
    'debug-daemons-file': LOGS,
    'leave-session-attached': LOGS,
    'forward-signals': 'INT, TERM, HUP, QUIT, USR1, USR2, TSTP and CONT always reach the ranks; see --grace',
    'set-sid': 'run radixrun through setsid',
    keepalive: 'the job ends with the launcher; see --keepalive-time for silent hosts',
    'enable-recovery': 'use --on-failure continue',
    continuous: 'use --on-failure restart',
    personality: 'MPICH and Open MPI programs both run without it; see --mca',
    pset: 'MPI Sessions have only the standard process sets; use " : " to run several programs',
    quiet: QUIET,
    q: QUIET,
    f: 'use --hostfile',
    env: ENVIRONMENT,
    genv: ENVIRONMENT,
    genvall: "use -x '*'",
    'prepend-rank': 'use --output rank',
    l: 'use --output rank',
    'gpu-support': 'pass what the library needs with --mca or -x',
  }),
);
