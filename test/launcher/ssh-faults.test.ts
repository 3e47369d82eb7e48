import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { stateOf } from '../jobs/real-machine.ts';
import { scratchDir } from '../support/files.ts';
import { commandLine, EventFile, scriptLine, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { isAlive } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

const QUICK_KEEPALIVE = '--keepalive-time 2 --keepalive-interval 1 --keepalive-probes 2 --outage-limit 1';
const QUICK_TIMEOUT_MS = 4000;

/** Prints `RANK N` for N from 0 until the file appears, and then `RANK end COUNT`. */
const COUNTER = `BEGIN {
  rank = ENVIRON["RADIXRUN_RANK"]
  while ((getline line < stop) < 0) for (i = 0; i < 1000; i++) print rank, n++
  print rank, "end", n + 0
}`;

describeWith([needs.sshd], 'a job on 8 ssh hosts', () => {
  const net = useTestnet(8);

  /** Rank r is on daemon r + 1. Its lines are checked as they come, since there are too many to keep. */
  function startCounting(options: string) {
    const events = new EventFile();
    const stop = join(scratchDir(), 'stop');
    const all = `--host node[1-8] --radix 2 --on-failure continue --events ${events.path} ${options}`;
    const job = net.start(commandLine(all, 'awk', '-v', `stop=${stop}`, COUNTER));
    const next = Array(8).fill(0);
    const ended: number[] = [];
    const wrong: string[] = [];
    let rest = '';
    job.child.stdout!.removeAllListeners('data').on('data', (text) => {
      const lines = (rest + text).split('\n');
      rest = lines.pop()!;
      for (const line of lines) {
        const rank = line.charCodeAt(0) - 48;
        if (line === `${rank} ${next[rank]}`) next[rank]++;
        else if (line === `${rank} end ${next[rank]}`) ended.push(rank);
        else if (wrong.length < 5) wrong.push(`"${line}" in place of line ${next[rank]}`);
      }
    });
    return {
      events,
      async flowsFrom(ranks: number[]) {
        const before = [...next];
        const flows = () => wrong.length > 0 || ranks.every((rank) => next[rank] > before[rank] + 20_000);
        const states = () =>
          events.all('rank-start').map(({ rank, pid }) => `${rank} ${isAlive(pid) ? stateOf(pid) : 'dead'}`);
        await until(
          flows,
          () => `more lines than ${next.join()} from ranks ${states().join()}: ${job.stderr}`,
        );
      },
      async finish() {
        writeFileSync(stop, '');
        const { status, stderr } = await job.finished;
        return { status, stderr, wrong, rest, ended: ended.sort((a, b) => a - b) };
      },
    };
  }

  const signal = (name: string) => (_host: string, pid: number) => void process.kill(pid, name);
  const FAULTS = [
    { name: 'kill -9', cause: 'gone', strike: signal('SIGKILL') },
    { name: 'a crash', cause: 'silent', strike: (host: string) => net.crash(host) },
    { name: 'a cut', cause: 'silent', strike: (host: string) => net.cut(host) },
    { name: 'SIGSTOP', cause: 'silent', strike: signal('SIGSTOP') },
  ];

  test('runs two ranks on each host, and leaves nothing', async () => {
    const hosts = net.hosts.map((host) => `${host}:2`).join();
    const { status, stdout, stderr } = await net.run(commandLine(`--host ${hosts}`, 'hostname'));
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(sortedLines(stdout)).toEqual(net.hosts.flatMap((host) => [host, host]));
    await net.untilClean();
  });

  test.for(FAULTS)(
    'keeps every surviving line through $name of daemon 1 and of its heir',
    async ({ cause, strike, name }) => {
      const job = startCounting(QUICK_KEEPALIVE);
      let living = [0, 1, 2, 3, 4, 5, 6, 7];
      for (const daemon of [1, 5]) {
        await job.flowsFrom(living);
        await strike(`node${daemon}`, await job.events.daemonPid(daemon));
        const struckAt = Date.now();
        const loss = await job.events.first('host-lost', { daemon });
        expect(loss).toMatchObject({ host: `node${daemon}`, cause, ranks: [daemon - 1] });
        expect(loss.time - struckAt).toBeLessThanOrEqual(1.25 * QUICK_TIMEOUT_MS);
        living = living.filter((rank) => rank !== daemon - 1);
      }
      await job.flowsFrom(living);
      const { stderr, ...outcome } = await job.finish();
      expect(outcome).toEqual({ status: 123, wrong: [], rest: '', ended: living });
      expect(stderr.match(/^radixrun: lost .*/gm)).toEqual([
        expect.stringMatching(`node1: daemon 1 is ${cause} .*; rank 0 went with it; node5 .* took its place`),
        expect.stringMatching(`node5: daemon 5 is ${cause} .*; rank 4 went with it; node3 .* took its place`),
      ]);
      expect(job.events.all('view').at(-1).failed).toEqual([1, 5]);
      if (name === 'SIGSTOP')
        for (const daemon of [1, 5]) process.kill(await job.events.daemonPid(daemon), 'SIGCONT');
      if (name === 'a cut') {
        // Behind a cut, sshd's own session waits for TCP to give up. All that is ours must go by itself.
        await until(async () =>
          (await net.leftovers()).every((what) => /^node[15]: \d+ sshd(?:-session)?: /.test(what)),
        );
        await Promise.all([net.crash('node1'), net.crash('node5')]);
      }
      await net.untilClean();
    },
  );

  test('loses nothing to a cut that heals after 10 s, with the default keepalive', async () => {
    const job = startCounting('');
    const all = [0, 1, 2, 3, 4, 5, 6, 7];
    await job.flowsFrom(all);
    await net.cut('node1');
    await sleep(10_000);
    await net.heal('node1');
    await job.flowsFrom(all);
    expect(await job.finish()).toEqual({ status: 0, stderr: '', wrong: [], rest: '', ended: all });
  });

  /** Each rank has a child in its group, and both would run for an hour. */
  async function startSleeping(options = '') {
    const events = new EventFile();
    const line = scriptLine(
      `--host node[1-8] --radix 2 --events ${events.path} ${options}`,
      'sleep 3600 & echo up; sleep 3600',
    );
    const job = net.start(line);
    await job.printed(/(up\n){8}/);
    return { job, events };
  }

  test.for(FAULTS.slice(0, 2))(
    'stops the job, names the host and gives 123 after $name',
    async ({ strike }) => {
      const { job, events } = await startSleeping(`${QUICK_KEEPALIVE} --grace 1h`);
      await strike('node3', await events.daemonPid(3));
      const { status, stderr } = await job.finished;
      expect(status).toBe(123);
      expect(stderr).toMatch(/^radixrun: lost node3: /);
      await net.untilClean();
    },
  );

  test('leaves nothing after a normal end in which ranks left children behind', async () => {
    const { status } = await net.run(scriptLine('--host node[1-8]', 'sleep 3600 & echo done'));
    expect(status).toBe(0);
    await net.untilClean();
  });

  test('leaves nothing after Ctrl-C, which reaches the whole process group', async () => {
    const { job } = await startSleeping('--grace 1');
    process.kill(-job.pid, 'SIGINT');
    expect(await job.finished).toMatchObject({
      status: 130,
      stderr: 'radixrun: the job was stopped by SIGINT\n',
    });
    await net.untilClean();
  });

  test('leaves nothing after kill -9 of the launcher', async () => {
    const { job } = await startSleeping();
    job.kill('SIGKILL');
    await net.untilClean();
  });

  test('leaves nothing after kill -9 of the launcher while its daemons start', async () => {
    const events = new EventFile();
    const job = net.start(
      commandLine(`--host node[1-8] --launch-concurrency 3 --events ${events.path}`, 'sleep', '3600'),
    );
    await events.count('daemon-up', 2);
    job.kill('SIGKILL');
    await net.untilClean();
  });

  test('ends the ranks of a killed daemon while the job goes on', async () => {
    const { job, events } = await startSleeping('--on-failure continue');
    process.kill(await events.daemonPid(8), 'SIGKILL');
    await net.untilClean(['node8']);
    expect(isAlive((await events.first('rank-start', { rank: 0 })).pid)).toBe(true);
    job.kill('SIGTERM');
    expect((await job.finished).status).toBe(143);
    await net.untilClean();
  });
});
