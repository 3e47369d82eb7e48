const RENDEZVOUS = 'leave it out, and run radixrun once, on one machine, with --host or --hostfile';
const FILES = 'use --output dir=DIR, or dir=DIR:nocopy for the files alone';

/** torchrun's options, each with what takes its place. torchrun also takes them with underscores. */
export const OF_TORCHRUN: ReadonlyMap<string, string> = new Map(
  Object.entries({
    'nproc-per-node': 'use -N',
    nnodes: 'use --host or --hostfile, and --min-ranks for a range',
    standalone: 'leave it out: without hosts, the job runs on this machine',
    'node-rank': RENDEZVOUS,
    'master-addr': RENDEZVOUS,
    'rdzv-backend': RENDEZVOUS,
    'rdzv-endpoint': RENDEZVOUS,
    'rdzv-conf': RENDEZVOUS,
    'master-port': 'a free port is chosen; to fix one, use -x MASTER_PORT=N',
    'local-addr': 'use --include-interfaces',
    'rdzv-id': 'use -x TORCHELASTIC_RUN_ID=ID',
    role: 'use -x ROLE_NAME=NAME',
    module: 'name the interpreter, as in: radixrun -N 8 python -m MODULE',
    'no-python': 'leave it out: radixrun runs the program that you name',
    'log-dir': FILES,
    redirects: FILES,
    tee: FILES,
    'numa-binding': 'use --bind-to numa or socket',
    'shutdown-timeout': 'use --grace',
  }).flatMap(([name, advice]) => [name, name.replaceAll('-', '_')].map((each) => [each, advice] as const)),
);
