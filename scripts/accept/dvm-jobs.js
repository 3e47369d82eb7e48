// Runs many short jobs on a DVM, 16 at a time, and checks each one's status and output, and that the daemons'
// memory and open files are flat from the first fifth on. Every fiftieth job goes through the radixrun command.
//
//   test/testnet up 8
//   test/testnet run node dist/bin/radixctl.cjs start --dvm /tmp/test.dvm --host 'node[1-8]:2'
//   test/testnet run node scripts/accept/dvm-jobs.js /tmp/test.dvm [COUNT]; test/testnet down
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { launch } from '../../dist/launcher/index.js';

const AT_ONCE = 16;
const STAGES = 5;
/** Resident memory moves with the garbage collector, and grows until the DVM's lists of results are full. */
const MEMORY_SLACK = 1.15;
const MIN_JOBS_FOR_MEMORY = 5000;

const [dvm, count = '5000'] = process.argv.slice(2);

function command(name, args) {
  const path = fileURLToPath(new URL(`../../dist/bin/${name}.cjs`, import.meta.url));
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [path, ...args], (_, stdout) =>
      resolve({ status: child.exitCode, stdout }),
    );
    child.stdin.end();
  });
}

async function viaLibrary(ranks, program) {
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

function viaCommand(ranks, program) {
  return command('radixrun', ['--dvm', dvm, '-n', `${ranks}`, '--on-failure', 'continue', ...program]);
}

async function isRight(number) {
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

async function measure() {
  const { hosts } = JSON.parse((await command('radixctl', ['status', '--json', '--dvm', dvm])).stdout);
  const sum = (key) => hosts.reduce((total, { vitals }) => total + vitals[key], 0);
  const mib = (key) => Math.round(sum(key) / 2 ** 20);
  return { residentMiB: mib('residentBytes'), heapMiB: mib('heapBytes'), openFiles: sum('openFiles') };
}

const startMs = performance.now();
const stages = {};
let begun = 0;
let wrong = 0;
for (let stage = 1; stage <= STAGES; stage++) {
  const last = Math.round((Number(count) * stage) / STAGES);
  const work = async () => {
    while (begun < last) if (!(await isRight(++begun))) wrong++;
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  stages[`after ${last}`] = await measure();
}
console.table(stages);
const [first, ...later] = Object.values(stages);
const filesGrew = later.at(-1).openFiles > first.openFiles * 1.1;
const memoryGrew =
  begun >= MIN_JOBS_FOR_MEMORY && later.some((each) => each.residentMiB > first.residentMiB * MEMORY_SLACK);
console.log(`${begun} jobs in ${Math.round((performance.now() - startMs) / 1000)} s, ${wrong} wrong`);
if (filesGrew) console.error("The daemons' open files grew");
if (memoryGrew) console.error("The daemons' memory grew");
process.exitCode = wrong > 0 || filesGrew || memoryGrew ? 1 : 0;
