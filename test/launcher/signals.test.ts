import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { radixrun, scratchDir } from '../support/files.ts';
import { EventFile, processState, sortedLines, startScript, startShell } from '../support/launcher.ts';
import { isAlive } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const IDLE = 'echo up; while :; do sleep 0.05; done 2> /dev/null';

async function startIdle(options: string, traps: string) {
  const events = new EventFile();
  const job = startScript(`--local-hosts 2 --events ${events.path} ${options}`, `${traps}; ${IDLE}`);
  await job.printed(/up\nup\n/);
  const ranks = (await events.count('rank-start', 2)).map(({ pid }) => pid);
  return { job, ranks };
}

test.for([
  ['INT', 130],
  ['TERM', 143],
  ['HUP', 129],
] as const)('SIG%s reaches the ranks, whose last words arrive', async ([name, expected]) => {
  const { job } = await startIdle('--grace 1h', `trap 'echo saved; exit 0' ${name}`);
  job.kill(`SIG${name}`);
  const { status, stdout } = await job.finished;
  expect(status).toBe(expected);
  expect(sortedLines(stdout)).toEqual(['saved', 'saved', 'up', 'up']);
});

test('ranks that ignore the signal are killed after the grace time', async () => {
  const { job, ranks } = await startIdle('--grace 200ms', "trap '' TERM");
  job.kill('SIGTERM');
  expect((await job.finished).status).toBe(143);
  await until(() => !ranks.some(isAlive));
});

test('a second Ctrl-C does not wait', async () => {
  const { job, ranks } = await startIdle('--grace 1h', "trap 'sleep 0.2; echo no' INT");
  job.kill('SIGINT');
  await job.printed(/no\nno\n/);
  job.kill('SIGINT');
  expect((await job.finished).status).toBe(130);
  await until(() => !ranks.some(isAlive));
});

test('USR1 and USR2 are relayed, and the job goes on', async () => {
  const { job } = await startIdle('', "trap 'echo one' USR1; trap 'echo two; exit 0' USR2");
  job.kill('SIGUSR1');
  await job.printed(/one\none\n/);
  job.kill('SIGUSR2');
  expect(await job.finished).toMatchObject({ status: 0, stdout: 'up\nup\none\none\ntwo\ntwo\n', stderr: '' });
});

test('Ctrl-Z stops the launcher and the ranks for longer than the keepalives allow, at no cost', async () => {
  const keepalive = '--keepalive-time 1 --keepalive-interval 1 --keepalive-probes 2';
  const { job, ranks } = await startIdle(keepalive, "trap 'exit 0' USR1");
  job.kill('SIGTSTP');
  // A shell that is stopped in the middle of starting a child shows as waiting for it.
  await until(() => processState(job.pid) === 'T' && ranks.every((pid) => 'TD'.includes(processState(pid))));
  await sleep(7000);
  job.kill('SIGCONT');
  await until(() => ranks.every((pid) => processState(pid) !== 'T'));
  job.kill('SIGUSR1');
  expect(await job.finished).toMatchObject({ status: 0, stderr: '' });
});

test('a read of the terminal by another process of a background pipeline stops the job in good order', async () => {
  const { job, ranks } = await startIdle('', ':');
  job.kill('SIGTTIN');
  await until(() => processState(job.pid) === 'T' && ranks.every((pid) => 'TD'.includes(processState(pid))));
  job.kill('SIGTERM');
  job.kill('SIGCONT');
  expect((await job.finished).status).toBe(143);
});

test('a launcher that is killed while stopped still takes its ranks along', async () => {
  const { job, ranks } = await startIdle('', ':');
  job.kill('SIGTSTP');
  await until(() => processState(job.pid) === 'T');
  job.kill('SIGKILL');
  await until(() => !ranks.some(isAlive));
});

test('a rank that leaves a child holding its output does not hang the job', async () => {
  const job = startScript('--local-hosts 2', 'sleep 3600 & echo $!');
  const { status, stdout } = await job.finished;
  expect(status).toBe(0);
  await until(() => !sortedLines(stdout).map(Number).some(isAlive));
});

test('under nohup, a hangup leaves the job running', async () => {
  const script = `nohup "$NODE" "$RADIXRUN" -n 1 sh -c "trap 'exit 0' USR1; ${IDLE}" > log &
    until [ -s log ]; do sleep 0.05; done; kill -HUP $!; sleep 0.2; kill -USR1 $!; wait $!`;
  const ended = await startShell(script, {
    cwd: scratchDir(),
    env: { NODE: process.execPath, RADIXRUN: radixrun },
  }).finished;
  expect(ended).toMatchObject({ status: 0, stderr: '' });
});
