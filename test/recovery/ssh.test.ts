// Recovery on real ssh hosts that lose power or are cut off.

import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import { commandLine, EventFile, folderWith, scriptLine, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { run } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

const KEEPALIVE = '--keepalive-time 1 --keepalive-interval 0.5 --keepalive-probes 4 --outage-limit 1';
const HEAT = [process.execPath, inRepository('examples/checkpoint/heat.js')];

const linesOf = (path: string) =>
  existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [];

describeWith([needs.sshd], 'on ssh hosts', () => {
  const net = useTestnet(6);
  /** On a host that is cut off, sshd itself stays until its TCP connection times out. */
  const untilCleanBut = (cut: string) =>
    until(async () => (await net.leftovers()).every((line) => new RegExp(`^${cut}: \\d+ sshd`).test(line)));

  test('a checkpointing job loses one host to a crash and one to a cut, and gets the right result', async () => {
    const cwd = scratchDir();
    const reference = run(commandLine('--local-hosts 1', ...HEAT, 'reference', '300'), { cwd });
    // A child of each attempt notes its number for as long as it can execute.
    // Each attempt goes 100 steps further, and only the third ends, so no fault comes too late.
    const script = `while echo $RADIXRUN_ATTEMPT >>ticks$RANK; do sleep 0.1; done &
      "$@" $((RADIXRUN_ATTEMPT * 100)) || exit; [ $RADIXRUN_ATTEMPT = 3 ] || exec sleep 600`;
    const ticking = ['sh', '-c', script, 'sh', ...HEAT, 'state'];
    const events = new EventFile();
    const options = `--host node[1-6]:2 --spares 2 --on-failure restart-all --events ${events.path} ${KEEPALIVE}`;
    const job = net.start(commandLine(options, ...ticking), { cwd });
    await job.printed(/saved/);
    await net.crash('node2');
    await job.printed(/attempt 2 starts at step [1-9].*saved/s);
    await net.cut('node1');

    const { status, stdout, stderr } = await job.finished;
    expect(status, stderr).toBe(0);
    expect(stdout).toContain(/result \w+/.exec((await reference).stdout)![0]);
    expect(events.all('restart').map(({ hosts }) => hosts)).toEqual([
      ['node1', 'node5', 'node3', 'node4'],
      ['node6', 'node5', 'node3', 'node4'],
    ]);
    await untilCleanBut('node1');
    const attemptsInTurn = (rank: number) =>
      linesOf(join(cwd, `ticks${rank}`))
        .filter((attempt, index, all) => attempt !== all[index - 1])
        .join();
    expect(Array.from({ length: 8 }, (_, rank) => attemptsInTurn(rank))).toEqual(Array(8).fill('1,2,3'));
  });

  test("ranks that exit 1 because their peer's host died use up no retries", async () => {
    const cwd = scratchDir();
    const events = new EventFile();
    // Each first attempt fails the moment that rank 2 dies, long before its host is found silent.
    const script = `[ $RADIXRUN_ATTEMPT = 2 ] && exit
      [ $RANK = 2 ] && exec flock peer sh -c ': >held; echo ready; sleep 600'
      until [ -e held ]; do sleep 0.05; done; flock peer true; exit 1`;
    const options = `--host node[1-4] --spares 1 --on-failure restart-all --retries 1 --events ${events.path} ${KEEPALIVE}`;
    const job = net.start(scriptLine(options, script), { cwd });
    await job.printed(/ready/);
    await net.crash('node3');
    expect((await job.finished).status).toBe(0);
    expect(events.all('rank-exit')).toContainEqual(expect.objectContaining({ kind: 'exited', status: 1 }));
    expect(events.all('job-end')).toMatchObject([{ restartsUsed: 1, retriesUsed: 0 }]);
  });

  test('a killed daemon comes back on its host, a preempted host is replaced, and then the job shrinks', async () => {
    const events = new EventFile();
    const script =
      'echo $RADIXRUN_ATTEMPT $RANK/$WORLD_SIZE $(hostname); [ $WORLD_SIZE = 1 ] || exec sleep 600';
    const options = '--host node[1-3] --spares 1 --on-failure restart-all --min-ranks 1 --host-wait 8';
    const job = net.start(scriptLine(`${options} --events ${events.path} ${KEEPALIVE}`, script));
    await job.printed(/1 0.2 node1/);
    process.kill(await events.daemonPid(1), 'SIGKILL');
    await job.printed(/2 0.2 node1/);
    process.kill(await events.daemonPid(2), 'SIGTERM');
    await job.printed(/3 1.2 node3/);
    await Promise.all([net.crash('node2'), net.crash('node1')]);
    expect(await job.finished).toMatchObject({ status: 0, stdout: expect.stringMatching(/4 0.1 node3\n$/) });
  });

  test('a waiting job takes a host that is added to its hostfile', async () => {
    const cwd = folderWith({ hosts: 'node1 slots=1\n' });
    const script = '[ $RADIXRUN_ATTEMPT = 1 ] && echo ready && exec sleep 600; hostname';
    const job = net.start(scriptLine(`--hostfile hosts --on-failure restart ${KEEPALIVE}`, script), { cwd });
    await job.printed(/ready/);
    await net.crash('node1');
    await job.printed(/no good host/, 'stderr');
    appendFileSync(join(cwd, 'hosts'), 'nowhere.invalid slots=1\nnode2\n');
    const { status, stdout, stderr } = await job.finished;
    expect([status, sortedLines(stdout)]).toEqual([0, ['node2', 'ready']]);
    expect(stderr).toContain('nowhere.invalid');
  });

  test('a waiting job calls a crashed host anew every few seconds, and takes it back', async () => {
    const script = '[ $RADIXRUN_ATTEMPT = 1 ] && echo ready && exec sleep 600; hostname';
    const job = net.start(
      scriptLine(`--host node1 --on-failure restart --host-wait 50 ${KEEPALIVE}`, script),
    );
    await job.printed(/ready/);
    await net.crash('node1');
    await job.printed(/Connection timed out/, 'stderr');
    await net.boot('node1');
    expect(await job.finished).toMatchObject({ status: 0, stdout: 'ready\nnode1\n' });
  });

  test('2,000 tasks survive two lost hosts and a killed launcher, and none that is done runs again', async () => {
    const numbers = Array.from({ length: 2000 }, (_, index) => index + 1);
    const gate = (number: number) =>
      `until [ -e gate${Math.floor((number - 1) / 500)} ]; do sleep 0.05; done`;
    const cwd = folderWith({
      list: numbers.map((number) => `${gate(number)}; echo ${number} >>ran\n`).join(''),
      gate0: '',
    });
    const done = () =>
      linesOf(join(cwd, 'journal'))
        .map((line) => JSON.parse(line))
        .flatMap((record) => (record.done ? record.line : []));
    const openGate = async (index: number) => {
      appendFileSync(join(cwd, `gate${index}`), '');
      await until(() => done().length > 500 * index + 50);
    };
    const command = commandLine(
      `--host node[1-6]:2 --tasks list --journal journal --launch-timeout 10 ${KEEPALIVE}`,
    );

    const first = net.start(command, { cwd });
    await openGate(0);
    await net.crash('node2');
    await openGate(1);
    await net.cut('node5');
    await first.printed(/(lost node.*){2}/s, 'stderr');
    await openGate(2);
    first.kill();
    await untilCleanBut('node5');

    const [recorded, ranBefore] = [new Set(done()), linesOf(join(cwd, 'ran')).length];
    appendFileSync(join(cwd, 'gate3'), '');
    const second = await net.run(command, { cwd });
    expect(second.status, second.stderr).toBe(0);
    const ran = linesOf(join(cwd, 'ran')).map(Number);
    expect(new Set(ran)).toEqual(new Set(numbers));
    expect(ran.slice(ranBefore).filter((number) => recorded.has(number))).toEqual([]);
    expect(done().sort((a, b) => a - b)).toEqual(numbers);
  });
});
