// Runs many short jobs on a DVM, 16 at a time, and checks each one's status and output, and that the daemons'
// memory and open files are flat from the first fifth on. Every fiftieth job goes through the radixrun command.
//
//   test/testnet up 8
//   test/testnet run node dist/bin/radixctl.cjs start --dvm /tmp/test.dvm --host 'node[1-8]:2'
//   test/testnet run node dist/scripts/accept/dvm-jobs.js /tmp/test.dvm [COUNT]; test/testnet down
import { execFile } from 'node:child_process';
import { launch } from '../../launcher/index.ts';
import { inCheckout } from '../checkout.ts';

const AT_ONCE = 16;
const STAGES = 5;
/**
 * Flat means that no later stage is more than this far above the first. Each daemon's resident memory swings
 * by a few MiB with garbage collection. Its open files include spare pipes, one set for each rank that ran at once.
 */
const TOLERANCE = 0.1;
/** Memory grows by design until the DVM's lists of results and events are full. */
const WARM_JOBS = 1000;

interface JobOutcome {
  readonly status: number | null;
  readonly stdout: string;
  readonly message?: string;
}

type Usage = Record<'residentMiB' | 'heapMiB' | 'openFiles', number>;
type Gauge = 'residentBytes' | 'heapBytes' | 'openFiles';

const [dvm = '', count = '5000'] = process.argv.slice(2);
if (dvm === '') throw new Error('usage: dvm-jobs.js CONTACT_FILE [COUNT]');

function command(name: string, args: string[]): Promise<JobOutcome> {
  const path = inCheckout(`dist/bin/${name}.cjs`);
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [path, ...args], (_, stdout) =>
      resolve({ status: child.exitCode, stdout }),
    );
    child.stdin?.end();
  });
}

async function viaLibrary(ranks: number, program: string[]): Promise<JobOutcome> {
  const job = launch({
    dvm,
    ranks,
    onFailure: 'continue',
    command: program,
    stdout: 'ignore',
    stderr: 'ignore',
  });
  let stdout = '';
  job.on('output', ({ bytes }) => (stdout += Buffer.from(bytes).toString()));
  const { status, message } = await job.result;
  return { status, stdout, message };
}

function viaCommand(ranks: number, program: string[]): Promise<JobOutcome> {
  return command('radixrun', ['--dvm', dvm, '-n', `${ranks}`, '--on-failure', 'continue', ...program]);
}

async function isRight(number: number): Promise<boolean> {
  const [ranks, status] = [1 + (number % 3), number % 4 === 0 ? number % 100 : 0];
  const ran = await (number % 50 === 0 ? viaCommand : viaLibrary)(ranks, [
    'sh',
    '-c',
    `echo ${number}; exit ${status}`,
  ]);
  if (ran.status === status && ran.stdout === `${number}\n`.repeat(ranks)) return true;
  console.error(`Job ${number} should give ${status}, and gave ${JSON.stringify(ran)}`);
  return false;
}

async function measure(): Promise<Usage> {
  const { stdout } = await command('radixctl', ['status', '--json', '--dvm', dvm]);
  const { hosts }: { hosts: Array<{ vitals: Record<Gauge, number> }> } = JSON.parse(stdout);
  const sum = (key: Gauge): number => hosts.reduce((total, { vitals }) => total + vitals[key], 0);
  const mib = (key: Gauge): number => Math.round(sum(key) / 2 ** 20);
  return { residentMiB: mib('residentBytes'), heapMiB: mib('heapBytes'), openFiles: sum('openFiles') };
}

const startMs = performance.now();
const stages: Record<string, Usage> = {};
let begun = 0;
let wrong = 0;
for (let stage = 1; stage <= STAGES; stage++) {
  const last = Math.round((Number(count) * stage) / STAGES);
  const work = async (): Promise<void> => {
    while (begun < last) if (!(await isRight(++begun))) wrong++;
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  stages[`after ${last}`] = await measure();
}
console.table(stages);
const [first, ...later] = Object.values(stages);
console.log(`${begun} jobs in ${Math.round((performance.now() - startMs) / 1000)} s, ${wrong} wrong`);
let flat = true;
const judged: Array<keyof Usage> = begun / STAGES >= WARM_JOBS ? ['residentMiB', 'openFiles'] : ['openFiles'];
for (const key of judged) {
  const growth = Math.max(...later.map((stage) => stage[key])) / first![key] - 1;
  console.log(
    `${key}: at most ${(100 * growth).toFixed(1)}% above the first stage, of ${100 * TOLERANCE}% allowed`,
  );
  flat &&= growth <= TOLERANCE;
}
process.exitCode = wrong === 0 && flat ? 0 : 1;
