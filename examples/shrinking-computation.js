// An iterative computation that carries on with fewer members. Run it with: node examples/shrinking-computation.js
//
// Five processes fit a line to points by gradient descent, and two are killed on the way, the root first.
// A fence gives all survivors the same data and the same list of the dead. So each one decides by itself, and all
// alike, to share the points out anew and repeat the step. The result is that of a run without faults.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Daemon } from 'radixrun';

const WORKERS = 5;
const POINTS = 10_000;
const STEPS = 200;
/** The step at which a rank dies. */
const FATE = { 0: 10, 3: 20 };

/** The gradient of the squared error on every `parts`-th point of y = 3x + 2. */
function gradient([slope, intercept], part, parts) {
  const sum = [0, 0];
  for (let index = part; index < POINTS; index += parts) {
    const x = (2 * index) / POINTS - 1;
    const error = slope * x + intercept - (3 * x + 2);
    sum[0] += (error * x) / POINTS;
    sum[1] += error / POINTS;
  }
  return sum;
}

async function fit(daemon) {
  let members = Array.from({ length: WORKERS }, (_, rank) => rank);
  let line = [0, 0];
  for (let step = 0; step < STEPS; ) {
    if (FATE[daemon.rank] === step) process.kill(process.pid, 'SIGKILL');
    const mine = gradient(line, members.indexOf(daemon.rank), members.length);
    const { data, failed } = await daemon.fence('step', { members, data: mine, onFailure: 'continue' });
    if (failed.length > 0) {
      members = members.filter((rank) => !failed.includes(rank));
      if (daemon.rank === members[0])
        console.log(`step ${step}: lost ${failed.join()}, going on with ${members.join()}`);
    } else {
      for (const part of data.values()) line = line.map((value, index) => value - part[index]);
      step++;
    }
  }
  console.log(`daemon ${daemon.rank}: y = ${line[0].toFixed(6)} x + ${line[1].toFixed(6)}`);
}

async function work() {
  const [invitation] = await once(process, 'message');
  const listen = '127.0.0.1:0';
  const daemon = invitation.contacts
    ? await Daemon.join({ listen, ...invitation })
    : await Daemon.start({ listen, radix: 2, size: WORKERS });
  process.send({ secret: daemon.secret, contacts: [daemon.address] }, () => process.disconnect());
  await fit(daemon);
  await daemon.close();
}

async function startWorkers() {
  const start = (invitation) => {
    const worker = fork(fileURLToPath(import.meta.url), ['worker']);
    worker.on('exit', (status) => (process.exitCode ||= status ?? 0)).send(invitation);
    return worker;
  };
  const [invitation] = await once(start({}), 'message');
  for (let rank = 1; rank < WORKERS; rank++) start({ ...invitation, rank });
}

await (process.argv[2] === 'worker' ? work() : startWorkers());
