// A job on this machine alone has its daemon within the launcher, and the supervisor's pid stands for that daemon.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { radixrun, scratchDir } from '../support/files.ts';
import { EventFile, folderWith, processState, startScript } from '../support/launcher.ts';
import { isAlive, mustRun } from '../support/processes.ts';
import { until } from '../support/wait.ts';

async function running(options: string, script: string) {
  const [events, TMPDIR] = [new EventFile(), scratchDir()];
  const launcher = startScript(`--events ${events.path} ${options}`, script, { env: { TMPDIR } });
  const { pid: rank } = await events.first('rank-start');
  const untilClean = () => until(() => !isAlive(rank) && readdirSync(TMPDIR).length === 0);
  return { launcher, events, rank, untilClean, daemon: await events.daemonPid(1) };
}

test('it takes no second Node, and loads neither TLS nor HTTP', async () => {
  const cwd = folderWith({
    'spy.cjs': `process.on('exit', () => console.log(process.moduleLoadList.join()))`,
  });
  const ancestors = 'p=$$; for n in 1 2 3; do p=$(ps -o ppid= -p $p); ps -o comm= -p $p; done';
  const stdout = await mustRun(
    [process.execPath, '-r', './spy.cjs', radixrun, '-n', '1', 'sh', '-c', ancestors],
    { cwd },
  );
  const [keeper, supervisor, launcher, modules] = stdout.split('\n');
  expect([keeper, supervisor]).toEqual(['radix-keeper', 'radix-superviso']);
  expect(launcher).not.toBe('radixd');
  expect(modules).toContain('NativeModule child_process');
  expect(modules).not.toMatch(/tls|http/);
});

test('SIGKILL to the pid of daemon-up loses the host', async () => {
  const { launcher, events, daemon, untilClean } = await running('-n 1', 'exec sleep 600');
  process.kill(daemon, 'SIGKILL');
  expect((await launcher.finished).status).toBe(123);
  expect(events.all('host-lost')).toMatchObject([{ daemon: 1, cause: 'gone' }]);
  await untilClean();
});

test('so does a SIGSTOP that lasts for the keepalive timeout', async () => {
  const { launcher, daemon, untilClean } = await running(
    '-n 1 --keepalive-time 200ms --keepalive-interval 100ms --keepalive-probes 3',
    'exec sleep 600',
  );
  process.kill(daemon, 'SIGSTOP');
  expect((await launcher.finished).status).toBe(123);
  await untilClean();
});

test('SIGTERM to that pid is a preemption notice, and the rank gets its grace time', async () => {
  const ready = `${scratchDir()}/ready`;
  const script = `trap 'echo saved; exit' TERM; touch ${ready}; sleep 600 & wait`;
  const { launcher, events, daemon, untilClean } = await running('-n 1', script);
  await until(() => existsSync(ready));
  process.kill(daemon, 'SIGTERM');
  expect(await launcher.finished).toMatchObject({ status: 123, stdout: 'saved\n' });
  expect(events.all('host-lost')).toMatchObject([{ cause: 'preempted' }]);
  await untilClean();
});

test('a lost daemon is started again, and the rank only after its first attempt has gone', async () => {
  const record = `${scratchDir()}/pid`;
  const script = `if [ $RADIXRUN_ATTEMPT = 1 ]; then echo $$ >${record}; exec sleep 600; fi
    grep -qs 'State:.[RSDT]' /proc/$(cat ${record})/status || echo alone`;
  const { launcher, events, daemon } = await running('-n 1 --on-failure restart', script);
  await until(() => existsSync(record) && readFileSync(record, 'utf8'));
  process.kill(daemon, 'SIGKILL');
  expect(await launcher.finished).toMatchObject({ status: 0, stdout: 'alone\n' });
  expect(new Set(events.all('daemon-up').map(({ pid }) => pid)).size).toBe(2);
});

test('the ranks and their files go with a launcher that is killed', async () => {
  const { launcher, daemon, untilClean } = await running('-n 1', 'exec sleep 600');
  process.kill(launcher.pid, 'SIGKILL');
  await untilClean();
  await until(() => !isAlive(daemon));
});

test('Ctrl-Z stops a rank that ignores it, although the daemon stops with the launcher', async () => {
  const ready = `${scratchDir()}/ready`;
  const { launcher, rank } = await running('-n 1', `trap '' TSTP; touch ${ready}; exec sleep 600`);
  await until(() => existsSync(ready));
  process.kill(launcher.pid, 'SIGTSTP');
  await until(() => processState(launcher.pid) === 'T' && processState(rank) === 'T');
  process.kill(launcher.pid, 'SIGCONT');
  await until(() => processState(rank) !== 'T');
  process.kill(launcher.pid, 'SIGTERM');
  expect((await launcher.finished).status).toBe(143);
});
