// `npm start`: runs a job on 8 real daemons of this machine, kills one in the middle of the tree, and checks that
// every other rank's output still arrives whole. It uses only the package's entry points.
import { routingTree } from '../daemon/index.ts';
import { launch } from '../launcher/index.ts';

const HOSTS = 8;
const RADIX = 2;
const VICTIM = 1;
const STEPS = 30;
const KILL_AT_STEP = 10;
/** The victim's rank never ends, so that it is there to be lost however slow the others are. */
const WORK = `i=0; while [ $i -lt ${STEPS} ]; do i=$((i + 1)); echo $i; sleep 0.1; done
  [ $RANK != ${VICTIM - 1} ] || exec sleep 3600`;

function drawTree(absent: number[]): string {
  const tree = routingTree({ size: HOSTS + 1, radix: RADIX, absent });
  const branches = (daemon: number, indent: string): string[] =>
    tree.children(daemon).flatMap((child, index, all) => {
      const [fork, rail] = index === all.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      return [`${indent}${fork}daemon ${child} on local${child}`, ...branches(child, indent + rail)];
    });
  return ['', '  daemon 0, in the launcher', ...branches(0, '  '), ''].join('\n');
}

const job = launch({
  command: ['sh', '-c', WORK],
  localHosts: HOSTS,
  radix: RADIX,
  onFailure: 'continue',
  stdout: 'ignore',
});

const pids = new Map<number, number>();
const printed = Array.from({ length: HOSTS }, () => '');
const stepsOf = (text: string): number => text.split('\n').length - 1;
let killedAt: number | undefined;

job.on('daemon-up', ({ daemon, pid }) => pids.set(daemon, pid));
job.on('job-start', () => {
  console.log(
    `${HOSTS} daemons are up, in a tree of radix ${RADIX}. Each runs a rank that counts to ${STEPS}.`,
  );
  console.log(drawTree([]));
});
job.on('output', ({ rank, bytes }) => {
  printed[rank] += Buffer.from(bytes).toString();
  if (killedAt !== undefined || Math.min(...printed.map(stepsOf)) < KILL_AT_STEP) return;
  console.log(
    `All have reached ${KILL_AT_STEP}. Now: kill -9 ${pids.get(VICTIM)}, which is daemon ${VICTIM}.`,
  );
  killedAt = performance.now();
  process.kill(pids.get(VICTIM)!, 'SIGKILL');
});
job.on('host-lost', ({ daemon, host, ranks, heir }) => {
  const ms = Math.round(performance.now() - killedAt!);
  console.log(
    `${ms} ms later, ${host} is lost with rank ${ranks.join()}, and daemon ${heir} has taken its place:`,
  );
  console.log(drawTree([daemon]));
});
job.on('rank-exit', ({ rank, host, kind }) => {
  if (kind === 'exited')
    console.log(`  rank ${rank} on ${host} finished with ${stepsOf(printed[rank]!)} lines`);
});

const { status, message } = await job.result;
const whole = Array.from({ length: STEPS }, (_, step) => `${step + 1}\n`).join('');
const survivors = printed.filter((_, rank) => rank !== VICTIM - 1);

if (status === 123 && survivors.every((text) => text === whole)) {
  console.log(`\nAll ${survivors.length} surviving ranks finished: no line lost, repeated or out of order.`);
  console.log(`The job's status is ${status}, because ${message}.`);
  console.log('\nNext: node dist/bin/radixrun.cjs --local-hosts 4 --tag-output hostname');
} else {
  console.error(`\nThe demonstration went wrong. Status ${status}: ${message}`);
  process.exitCode = 1;
}
