// Jobs whose launcher, daemons or ranks are stopped for longer than the keepalive timeout.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { newDvm } from '../dvm/dvm.ts';
import { scratchDir } from '../support/files.ts';
import { processState, scriptLine, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { isAlive, run } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

const KEEPALIVE = '--keepalive-time 2 --keepalive-interval 1 --keepalive-probes 2';
const TIMEOUT_MS = 4000;

const waitingFor = (file: string) => `echo $$; until [ -e ${file} ]; do sleep 0.05; done; echo done`;

async function pidsOf(job, count: number) {
  await until(() => sortedLines(job.stdout).length === count);
  return sortedLines(job.stdout).map(Number);
}

async function suspend(job, ranks: number[]) {
  job.kill('SIGTSTP');
  await until(() => [job.pid, ...ranks].every((pid) => 'TD'.includes(processState(pid))));
}

test("a job on a DVM stays suspended when its stopped client's daemon dies, and goes on with the client", async () => {
  const dvm = await newDvm().up('--local-hosts 2');
  const job = dvm.startJob('-n 2', waitingFor('go'));
  await suspend(job, await pidsOf(job, 2));
  await dvm.killRoot();
  await dvm.untilStatus(({ hosts }) => hosts[0].cause === 'gone');
  expect((await dvm.status()).jobs).toMatchObject([{ state: 'suspended' }]);
  dvm.open('go');
  job.kill('SIGCONT');
  expect(await job.finished).toMatchObject({ status: 0, stdout: expect.stringContaining('done\ndone\n') });
});

describeWith([needs.sshd], 'on ssh hosts', () => {
  const net = useTestnet(2);

  test('a job whose every process is stopped past its lease, and continued, loses nothing', async () => {
    const go = join(scratchDir(), 'go');
    const job = net.start(scriptLine(`--host node1,node2 ${KEEPALIVE}`, waitingFor(go)));
    await pidsOf(job, 2);
    const pids = (await Promise.all(['node0', ...net.hosts].map((host) => net.pids(host)))).flat();
    const signalAll = (signal) => {
      // Unlike `process.kill`, this goes on past a rank's `sleep` that has ended since it was listed.
      return run(['kill', '-s', signal, ...pids.map(String)]);
    };
    await signalAll('STOP');
    await sleep(2 * TIMEOUT_MS);
    await signalAll('CONT');
    writeFileSync(go, '');
    expect(await job.finished).toMatchObject({
      status: 0,
      stderr: '',
      stdout: expect.stringContaining('done\ndone\n'),
    });
  });

  test('the ranks of a suspended job end when the machine of its launcher crashes', async () => {
    const options = `--host node1:2,node2:2 ${KEEPALIVE} --outage-limit 5`;
    const job = net.start(scriptLine(options, waitingFor('/nowhere')));
    const ranks = await pidsOf(job, 4);
    await suspend(job, ranks);
    await net.crash('node0');
    // Its daemon's report is never acknowledged, and TCP does not probe a connection that has such data.
    process.kill(ranks[0], 'SIGKILL');
    await until(() => !ranks.some(isAlive));
  });
});
