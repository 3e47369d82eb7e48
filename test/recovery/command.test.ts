// The recovery options of the command, on real local daemons.

import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import {
  commandLine,
  EventFile,
  folderWith,
  runScript,
  sortedLines,
  startScript,
} from '../support/launcher.ts';
import { run } from '../support/processes.ts';

const WHERE = 'echo $RADIXRUN_RANK.$RADIXRUN_ATTEMPT@$RADIXRUN_HOST';
/** The first attempt never ends, and the next says where it is. */
const SECOND_TIME = `[ $RADIXRUN_ATTEMPT = 1 ] && exec sleep 600; ${WHERE}`;

test('a dead daemon is started again on its host, and the job ends with its table', async () => {
  const { status, stdout, stderr } = await runScript(
    '--local-hosts 3 --spares 1 --on-failure restart-all --chaos daemon:local2@0',
    SECOND_TIME,
  );
  expect([status, sortedLines(stdout)]).toEqual([0, ['0.2@local1', '1.2@local2']]);
  expect(stderr).toMatch(
    /first cause +local2 was lost with rank 1.*attempts +2\n +restarts +1 of 3\n +retries +0 of 0\n/s,
  );
});

test('a program that always exits 3 runs once and gives 3, with its last words', async () => {
  const { status, stdout, stderr } = await runScript(
    '--local-hosts 1 --on-failure restart-all',
    'echo ran; echo why >&2; exit 3',
  );
  expect([status, stdout]).toEqual([3, 'ran\n']);
  expect(stderr).toMatch(/first cause +rank 0 on local1 exited with status 3.*stderr +why\n/s);
});

test('a retry gets a fresh directory, and its input again', async () => {
  const cwd = scratchDir();
  const script = 'mkdir out0 && cat >out0/input && [ $RADIXRUN_ATTEMPT = 3 ]';
  const { status } = await runScript(
    '--local-hosts 1 --retries 2 --backoff 0 --fresh-dir out{rank}',
    script,
    { cwd, input: 'all of it' },
  );
  expect([status, readdirSync(cwd).sort()]).toEqual([0, ['out0', 'out0.attempt-1', 'out0.attempt-2']]);
  expect(readFileSync(join(cwd, 'out0/input'), 'utf8')).toBe('all of it');
});

test('a preempted rank saves its state and moves to the host that a module picks', async () => {
  const events = new EventFile();
  const cwd = folderWith({
    'last.mjs': 'export default (hosts) => hosts.filter(({ report }) => report?.cores > 0).slice(-1);',
  });
  const script = `[ $RADIXRUN_ATTEMPT = 1 ] && { trap 'echo saved; exit 0' TERM; echo ready; sleep 600 & wait; }; ${WHERE}`;
  const job = startScript(
    `--local-hosts 3 --spares 2 --on-failure restart --host-select ./last.mjs --events ${events.path}`,
    script,
    { cwd },
  );
  await job.printed(/ready/);
  await events.daemonPid(3);
  process.kill(await events.daemonPid(1), 'SIGTERM');
  expect(await job.finished).toMatchObject({ status: 0, stdout: 'ready\nsaved\n0.2@local3\n' });
});

test('a rank that is killed for memory is retried with more', async () => {
  const program =
    'globalThis.b = Buffer.alloc(2e8, 1); process.env.RADIXRUN_MEM > 4e8 || setInterval(() => {}, 1e3)';
  const { status, stderr } = await run(
    commandLine('--local-hosts 1 --mem 150M --mem-factor 4 --retries 1', process.execPath, '-e', program),
  );
  expect([status, stderr]).toEqual([0, expect.stringContaining('was killed for memory')]);
});

test('placement keeps spares free, prefers preemptible hosts and fits memory', async () => {
  const cwd = folderWith({ hosts: 'aa slots=4 mem=2G\nbb slots=4 mem=1G preemptible=true\ncc slots=4\n' });
  const { stdout } = await runScript(
    '--hostfile hosts --spares 1 --mem 1G --do-not-launch --display map --json',
    '',
    { cwd },
  );
  expect(JSON.parse(stdout).ranks.map(({ host }) => host)).toEqual(['bb', 'aa', 'aa']);
});

test("the example gives a fault-free run's result after chaos", async () => {
  const example = [process.execPath, inRepository('examples/checkpoint/heat.js')];
  const heat = (options: string, ...wrapper: string[]) =>
    run(commandLine(options, ...wrapper, ...example, join(scratchDir(), 'heat'), '100'));
  const untilStruck = ['sh', '-c', '"$@" || exit; [ $RADIXRUN_ATTEMPT != 1 ] || exec sleep 600', 'sh'];
  const result = /result \w+/.exec((await heat('--local-hosts 1')).stdout)![0];
  const struck = await heat(
    '--local-hosts 3 --spares 1 --on-failure restart-all --retries 1 --chaos daemon@0.3,seed=1',
    ...untilStruck,
  );
  expect(struck).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(result),
    stderr: expect.stringContaining('restarts     1'),
  });
});

test.each([
  ['--spares 2', 'leaves none'],
  ['--min-ranks 1', 'needs --on-failure restart-all'],
  ['--on-failure restart --fresh-dir out', '{rank}'],
  ['--host-select best', '--host-select'],
  ['--host-select ./missing.js', 'cannot load the host selector'],
  ['--chaos daemon:elsewhere@1', 'not among'],
  ['--mem 900T', 'memory'],
  ['--mem-factor 2', '--mem'],
  ['--journal file', '--tasks'],
  ['--tasks file', 'no program'],
])('%s is refused', async (options, message) => {
  const { status, stdout, stderr } = await runScript(`--local-hosts 2 ${options}`, 'echo ran');
  expect([status, stdout, stderr]).toEqual([125, '', expect.stringContaining(message)]);
});

describe('a task list', () => {
  test('tags output by line, goes on after a failure, and then runs only what is left', async () => {
    const cwd = folderWith({ list: '# first\necho a\n\ntest -e fixed || exit 7\necho a\n' });
    const runList = () => run(commandLine('--local-hosts 2 --tasks list --journal journal'), { cwd });
    const first = await runList();
    expect([first.status, sortedLines(first.stdout)]).toEqual([7, ['[2]<stdout>: a', '[5]<stdout>: a']]);
    expect(first.stderr).toMatch(/task 4 on local\d exited with status 7.*2 of 3 done/s);

    appendFileSync(join(cwd, 'fixed'), '');
    appendFileSync(join(cwd, 'list'), 'echo a\n');
    expect(await runList()).toMatchObject({ status: 0, stdout: '[6]<stdout>: a\n' });
    expect(await runList()).toMatchObject({
      status: 0,
      stdout: '',
      stderr: expect.stringContaining('4 of 4 tasks were done'),
    });
  });

  test('runs no more at once than -n says, also on the host that replaces a lost one', async () => {
    const first = '[ $RADIXRUN_ATTEMPT = 2 ] || sleep 600\n';
    const cwd = folderWith({ list: first + 'mkdir lock && sleep 0.05 && rmdir lock\n'.repeat(6) });
    const options = '--local-hosts 2:4 -n 1 --tasks list --chaos daemon@0';
    expect((await run(commandLine(options), { cwd })).status).toBe(0);
  });
});
