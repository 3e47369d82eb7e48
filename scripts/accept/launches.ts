// Launches jobs one after the other on the hosts node1 to node8, and checks each one's status and output, and
// that it leaves nothing on any host. Run it on the head host of a test net:
//
//   test/testnet up 8 && test/testnet run node dist/scripts/accept/launches.js [COUNT]; test/testnet down
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inCheckout } from '../checkout.ts';

const RADIXRUN = inCheckout('dist/bin/radixrun.cjs');
const TESTNET = inCheckout('test/testnet');
const HOSTS = Array.from({ length: 8 }, (_, index) => `node${index + 1}`);
const HANG_MS = 60_000;

interface Trial {
  readonly args: readonly string[];
  readonly status: number;
  /** With its lines sorted. */
  readonly stdout: string;
}

const everyHost = HOSTS.map((host) => `${host}\n`).join('');
const onRank = (rank: number, action: string): string =>
  `[ $RADIXRUN_RANK = ${rank} ] && ${action}; exec sleep 3600`;
const JOBS: readonly Trial[] = [
  { args: ['hostname'], status: 0, stdout: everyHost },
  { args: ['--radix', '2', 'sh', '-c', 'sleep 3600 & hostname'], status: 0, stdout: everyHost },
  { args: ['sh', '-c', onRank(5, 'exit 7')], status: 7, stdout: '' },
  { args: ['--radix', '2', '--strategy', 'ring', 'hostname'], status: 0, stdout: everyHost },
  { args: ['no-such-program'], status: 127, stdout: '' },
];

const NETWORKS: ReadonlyArray<string | undefined> = ['node0', ...HOSTS].map((host) =>
  execFileSync(TESTNET, ['on', host, 'readlink', '/proc/self/ns/net'], { encoding: 'utf8' }).trim(),
);

/** Undefined for a process that has ended. */
function networkOf(pid: string): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/ns/net`);
  } catch {
    return undefined;
  }
}

const processes = (): string[] =>
  readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && NETWORKS.includes(networkOf(pid)));
/** The test net's own processes, which were there before the first launch. */
const FIXTURE = processes();
/** Each host's temporary folders, seen through a process that lives there. */
const FOLDERS = NETWORKS.map((network) => FIXTURE.find((pid) => networkOf(pid) === network)).flatMap((pid) =>
  [process.env.TMPDIR, '/dev/shm'].map((folder) => `/proc/${pid}/root${folder}`),
);

function leftovers(): string {
  const strays = processes().filter((pid) => !FIXTURE.includes(pid));
  return [...strays, ...FOLDERS.flatMap((folder) => readdirSync(folder))].join(' ');
}

async function faultOf({ args, status, stdout }: Trial): Promise<string | undefined> {
  const options = { encoding: 'utf8', timeout: HANG_MS, killSignal: 'SIGKILL' } as const;
  const ran = spawnSync(process.execPath, [RADIXRUN, '--host', HOSTS.join(), ...args], options);
  if (ran.error) return `it hung or did not run: ${ran.error.message}`;
  if (ran.status !== status) return `status ${ran.status} in place of ${status}: ${ran.stderr}`;
  if (ran.stdout.split(/^/m).sort().join('') !== stdout) return `wrong output: ${ran.stdout}`;
  for (const deadline = Date.now() + HANG_MS; leftovers() !== ''; await sleep(50)) {
    if (Date.now() > deadline) return `it left these: ${leftovers()}`;
  }
  return undefined;
}

const count = Number(process.argv[2] ?? 200);
let faults = 0;
for (let done = 0; done < count; done++) {
  const job = JOBS[done % JOBS.length]!;
  const fault = await faultOf(job);
  if (fault === undefined) continue;
  faults++;
  console.error(`Launch ${done + 1} (${job.args.join(' ')}): ${fault}`);
}
console.log(`${count} launches, ${faults} with a hang, a wrong result or a leftover`);
process.exitCode = faults === 0 ? 0 : 1;
