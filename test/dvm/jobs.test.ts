import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { launch } from '../../dist/launcher/index.js';
import { EventFile, processState, sortedLines } from '../support/launcher.ts';
import { until } from '../support/wait.ts';
import { gate, radixctl, untilDead, useDvm } from './dvm.ts';

describe('jobs on a DVM of three hosts with two slots each', () => {
  const dvm = useDvm('--local-hosts 3:2 --radix 2');
  const quiet = { dvm: dvm.file, stdout: 'ignore', stderr: 'ignore', cwd: dvm.dir } as const;

  test('a job takes all slots by default, and gives its output and status', async () => {
    const ran = await dvm.run('', 'echo $RADIXRUN_RANK $RADIXRUN_HOST');
    expect(sortedLines(ran.stdout)).toEqual([
      '0 local1',
      '1 local1',
      '2 local2',
      '3 local2',
      '4 local3',
      '5 local3',
    ]);
    expect(ran).toMatchObject({ status: 0, stderr: '' });
    expect((await dvm.run('-n 2', 'exit 7')).status).toBe(7);
  });

  test('jobs share the slots, and those that do not fit wait in order or fail at once', async () => {
    const first = await dvm.detach('-n 3', gate('first'));
    expect(sortedLines((await dvm.run('-n 3', 'echo $RADIXRUN_HOST')).stdout)).toEqual([
      'local2',
      'local3',
      'local3',
    ]);
    // A rank's slot is free when it ends, so each stays until all six have written.
    const large = await dvm.detach(
      '-n 6',
      'echo large >> order; until [ $(wc -l < order) -ge 6 ]; do sleep 0.05; done',
    );
    const small = await dvm.detach('-n 1', 'echo small >> order');
    const doomed = dvm.startJob('-n 1', 'echo doomed >> order');
    const { jobs } = await dvm.untilStatus((status) => status.jobs.length === 4);
    expect(jobs.map(({ state }) => state)).toEqual(['running', 'queued', 'queued', 'queued']);

    expect(await dvm.run('--no-queue -n 1', 'true')).toMatchObject({
      status: 125,
      stderr: expect.stringContaining('the queue holds 3 jobs'),
    });
    expect((await dvm.run('-n 1 --timeout 100ms', 'true')).status).toBe(124);
    doomed.kill('SIGINT');
    expect((await doomed.finished).status).toBe(130);
    dvm.open('first');
    for (const job of [first, large, small]) expect((await dvm.ctl(`wait ${job}`)).status).toBe(0);
    expect(await dvm.read('order')).toBe(`${'large\n'.repeat(6)}small`);
  });

  test.each([
    ['-n 7', /not enough slots/],
    ['--host local1:3', /can never fit on the DVM, which has 6 slots on 3 hosts/],
    ['--host elsewhere', /elsewhere is not among the DVM's hosts/],
    ['--radix 4', /--radix .*holds for the whole DVM/],
    ['--keepalive-time 1', /--keepalive-time.*holds for the whole DVM/],
    ['--prtemca plm_ssh_agent rsh', /--ssh-agent .*holds for the whole DVM/],
    ['--detach --events file', /--events .*needs radixrun to stay/],
  ])('%s is refused', async (options, message) => {
    const ran = await dvm.run(options, 'true');
    expect(ran.stderr).toMatch(message);
    expect(ran.status).toBe(125);
  });

  test('a failure, a flood and a stalled reader leave other jobs alone', async () => {
    const stalled = dvm.startJob('-n 1', 'echo $$ > stalled; exec yes');
    stalled.child.stdout!.pause();
    const flood = dvm.startJob('-n 1', 'echo $$ > flood; exec yes', { stdio: 'ignore' });
    const pids = [Number(await dvm.read('stalled')), Number(await dvm.read('flood'))];
    const [failed, fine] = await Promise.all([
      dvm.run('-n 2', 'kill -SEGV $$'),
      dvm.run('-n 1', 'seq 50000'),
    ]);
    expect(failed.status).toBe(139);
    expect([fine.status, fine.stdout.split('\n').length]).toEqual([0, 50_001]);

    // A client that dies takes its job with it.
    for (const client of [stalled, flood]) client.kill('SIGKILL');
    await untilDead(...pids);
    const { ended } = await dvm.untilStatus(({ jobs }) => jobs.length === 0);
    expect(ended.slice(-2)).toMatchObject(
      [1, 2].map(() => ({ status: 123, message: 'the job lost its client' })),
    );
  });

  test('attach and wait give a detached job its output and status, also after its end', async () => {
    const job = await dvm.detach('-n 1', `echo before; ${gate('attached')}; echo after >&2; exit 5`);
    const attached = dvm.startCtl(`attach ${job}`);
    await attached.printed(/before/);
    dvm.open('attached');
    expect(await attached.finished).toMatchObject({ status: 5, stdout: 'before\n' });
    expect(attached.stderr).toMatch(/^after\n.*exited with status 5/);
    expect(await dvm.ctl(`attach ${job} --tag-output`)).toMatchObject({
      status: 5,
      stdout: `[${job},0]<stdout>: before\n`,
    });
    const lines = (await dvm.ctl(`attach --json ${job}`)).stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines).toContainEqual(
      expect.objectContaining({ version: 1, type: 'output', stream: 'stderr', text: 'after\n' }),
    );
    const waited = await dvm.ctl(`wait ${job} --json`);
    expect([waited.status, JSON.parse(waited.stdout).outcome]).toEqual([5, 'failed']);
    expect(await dvm.ctl('wait 9999')).toMatchObject({
      status: 125,
      stderr: expect.stringContaining('no job 9999'),
    });
  });

  test('attach ends with 123 if it cannot write its files, while the job goes on', async () => {
    const job = await dvm.detach('-n 1', `seq 1000; ${gate('unwritable')}`);
    const attach = [
      process.execPath,
      radixctl,
      'attach',
      `${job}`,
      '--dvm',
      dvm.file,
      '--output',
      'dir=full:nocopy',
    ];
    expect(await dvm.start(['sh', '-c', 'ulimit -f 1; exec "$@"', 'sh', ...attach]).finished).toMatchObject({
      status: 123,
      stderr: expect.stringContaining('cannot write the output'),
    });
    dvm.open('unwritable');
    expect((await dvm.ctl(`wait ${job}`)).status).toBe(0);
  });

  test('the backlog is bounded, and says exactly what it dropped', async () => {
    const job = await dvm.detach('-n 1', 'seq 1000000');
    await dvm.ctl(`wait ${job}`);
    const { stdout, stderr } = await dvm.ctl(`attach ${job}`);
    const dropped = Number(/(\d+) bytes .* dropped/.exec(stderr)?.[1]);
    const all = Array.from({ length: 1_000_000 }, (_, index) => `${index + 1}\n`).join('');
    expect(dropped).toBeGreaterThanOrEqual(all.length - 4 * 2 ** 20);
    expect(stdout === all.slice(dropped)).toBe(true);
  });

  test('kill passes a signal on, or ends a job whose ranks ignore SIGTERM', async () => {
    const script = `trap '' TERM; trap 'echo got > signalled' USR1; echo $$ > stubborn; ${gate('never')}`;
    const job = await dvm.detach('-n 1 --grace 100ms', script);
    const pid = Number(await dvm.read('stubborn'));
    await dvm.ctl(`kill ${job} --signal usr1`);
    await dvm.read('signalled');
    expect((await dvm.ctl(`kill ${job}`)).status).toBe(0);
    await untilDead(pid);
    expect(await dvm.ctl(`wait ${job}`)).toMatchObject({
      status: 143,
      stderr: expect.stringContaining('radixctl kill'),
    });
  });

  test('input and preloaded files reach a job that had to wait', async () => {
    const bytes = randomBytes(5 * 2 ** 20);
    writeFileSync(join(dvm.dir, 'data'), bytes);
    await dvm.detach('', gate('queue'));
    const job = dvm.startJob('-n 3 --stdin all --preload-files data', 'sha256sum; sha256sum < data', {
      input: bytes,
    });
    await dvm.untilStatus(({ jobs }) => jobs.length === 2);
    dvm.open('queue');
    expect((await job.finished).stdout).toBe(
      `${createHash('sha256').update(bytes).digest('hex')}  -\n`.repeat(6),
    );
  });

  test('Ctrl-Z stops the ranks, and they go on with their client', async () => {
    const events = new EventFile();
    const job = dvm.startJob(`-n 1 --events ${events.path}`, 'echo $$ > suspended; exec cat', {
      input: null,
    });
    const pid = Number(await dvm.read('suspended'));
    await events.first('rank-start'); // The client passes the signal on once it knows that the job runs.
    job.kill('SIGTSTP');
    await until(() => processState(pid) === 'T' && processState(job.pid) === 'T');
    job.kill('SIGCONT');
    job.child.stdin!.end('more\n');
    expect(await job.finished).toMatchObject({ status: 0, stdout: 'more\n' });
  });

  test('a task list runs beside another job, with retries and a journal', async () => {
    await dvm.detach('--host local1', gate('tasks'));
    const tasks = Array.from(
      { length: 20 },
      (_, index) => `[ $RADIXRUN_ATTEMPT -gt ${index === 7 ? 1 : 0} ]`,
    );
    const journal = join(dvm.dir, 'journal');
    const job = launch({ ...quiet, tasks, journal, ranks: 4, retries: 1 });
    const hosts = new Set();
    job.on('rank-start', ({ host }) => hosts.add(host));
    expect(await job.result).toMatchObject({ status: 0, succeeded: 20, retriesUsed: 1 });
    expect(hosts).toEqual(new Set(['local2', 'local3']));
    expect(readFileSync(journal, 'utf8').split('\n').length).toBeGreaterThan(20);
    dvm.open('tasks');
  });

  test('launch() runs many jobs at once, and can leave one to the DVM', async () => {
    const jobs = Array.from({ length: 30 }, (_, index) =>
      launch({ ...quiet, ranks: 1 + (index % 4), command: ['sh', '-c', `exit ${index}`] }),
    );
    const results = await Promise.all(jobs.map(({ result }) => result));
    expect(results.map(({ status }) => status)).toEqual([...jobs.keys()]);
    const { job, outcome } = await launch({ ...quiet, detach: true, command: ['false'] }).result;
    expect([outcome, (await dvm.ctl(`wait ${job}`)).status]).toEqual(['detached', 1]);
  });

  test.each(['restart', 'restart-all'])(
    'under %s a lost rank takes a slot that no other job holds',
    async (policy) => {
      await dvm.detach('--host local2', gate(policy));
      const events = new EventFile();
      const script = '[ $RADIXRUN_ATTEMPT = 2 ] || exec sleep 600; echo $RADIXRUN_HOST';
      const job = dvm.startJob(`-n 2 --on-failure ${policy} --events ${events.path}`, script);
      await events.count('rank-start', 2);
      process.kill(await events.daemonPid(1), 'SIGKILL');
      expect(await job.finished).toMatchObject({ status: 0, stdout: 'local3\nlocal3\n' });
      dvm.open(policy);
      expect(await dvm.ctl('grow')).toMatchObject({ status: 0, stdout: 'Added local1\n' });
    },
  );
});
