import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import fc from 'fast-check';
import { launch } from 'radixrun/launch';
import { describe, expect, test } from 'vitest';
import { parseChaos } from '../../launcher/recovery/chaos.ts';
import { TaskRun } from '../../launcher/recovery/tasks/task-run.ts';
import { deferred } from '../../lib/promises.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { commandLine, folderWith, startShell } from '../support/launcher.ts';
import { isAlive, run } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const HEADER = '{"format":"radixrun-journal","version":1}\n';

function fileWith(content: string | Uint8Array) {
  const path = join(scratchDir(), 'file');
  writeFileSync(path, content);
  return path;
}

function open(path: string, commands: string[] = []) {
  return TaskRun.open(commands, { journal: path }, { failed: (message) => expect.fail(message) });
}

function succeed(run: TaskRun, rank: number) {
  const exit = { type: 'rank-exit', rank, attempt: 1, host: 'h', kind: 'exited', status: 0 } as const;
  run.ended(exit, { afterWritten: (call) => call() });
}

async function doneOf(path: string, commands: string[]) {
  const run = await open(path, commands);
  await run.close();
  const work = await run.work({ shell: 'sh', warn() {} });
  return commands.map((_, index) => work.kind === 'tasks' && !work.commands[index + 1]);
}

test('a journal that is cut at any byte keeps its whole records, and takes new ones', async () => {
  const commands = ['echo "é"', 'a\\\nb', 'echo "é"'];
  const path = fileWith('');
  const first = await open(path, commands);
  for (const line of [1, 2, 3]) succeed(first, line);
  await first.close();
  const whole = readFileSync(path);
  for (let length = 0; length <= whole.length; length++) {
    const torn = whole.subarray(0, length);
    writeFileSync(path, torn);
    const run = await open(path, commands);
    succeed(run, 3);
    await run.close();
    const records = torn.toString().split('\n').length - 2;
    expect(await doneOf(path, commands)).toEqual([records > 0, records > 1, true]);
  }
});

test.each([
  ['journal-1', 'as it was written', (text: string) => text],
  ['journal-1', 'as a Windows editor saves it', (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['journal-1-times', 'as it was written', (text: string) => text],
])('%s is read %s', async (name, _, save) => {
  const path = fileWith(save(readFileSync(inRepository(`test/formats/${name}.jsonl`), 'utf8')));
  expect(await doneOf(path, ['new', 'false', 'true', 'true', 'true'])).toEqual([
    false,
    false,
    true,
    true,
    false,
  ]);
});

test("a record has the task's host, its start and its duration", async () => {
  const journal = fileWith('');
  const [tasks, command] = [
    ['0.3', '0'],
    ['sleep', '{}'],
  ];
  const beforeMs = Date.now();
  await launch({ localHosts: '1:1', tasks, command, journal }).result;
  const [first, second] = readFileSync(journal, 'utf8')
    .split('\n')
    .slice(1, -1)
    .map((line) => JSON.parse(line));
  expect(first).toMatchObject({ values: '0.3', command: 'sleep 0.3', host: 'local1', done: true });
  // With one slot, the second starts after the first has ended. The clocks round to milliseconds.
  const times = [beforeMs, Date.parse(first.start), Date.parse(first.start) + first.durationMs - 2];
  expect(first.durationMs).toBeGreaterThan(2);
  times.push(Date.parse(second.start), Date.now());
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});

test('records are whole across the pieces in which a journal is read, however long they are', async () => {
  const commands = Array.from(
    { length: 3000 },
    (_, index) => `${index} ${'é\t'.repeat(index % 1000 ? 9 : 40_000)}`,
  );
  const path = fileWith('');
  const run = await open(path, commands);
  for (let line = 1; line <= commands.length; line += 2) succeed(run, line);
  await run.close();
  expect(await doneOf(path, commands)).toEqual(commands.map((_, index) => index % 2 === 0));
});

test("a journal's length costs no memory", async () => {
  const record = `${JSON.stringify({ command: 'true', copy: 0, done: true })}\n`;
  const cwd = folderWith({ list: 'true\n', journal: HEADER + '\n'.repeat(2 ** 25) + record });
  const env = { NODE_OPTIONS: '--max-old-space-size=32' };
  expect(await run(commandLine('--tasks list --journal journal'), { cwd, env })).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('1 of 1 task'),
  });
});

test.each([
  ['echo a task list\n', 'is not a journal'],
  ['no newline', 'is not a journal'],
  ['\n', 'is not a journal'],
  ['{"format":"radixrun-journal","version":2}\n', 'another version'],
  [`${HEADER}\n\n{"comm\n{"a":1`, ':4: this record is damaged'],
])('%j is refused and left as it is', async (content, message) => {
  const path = fileWith(content);
  await expect(open(path)).rejects.toThrow(message);
  expect(readFileSync(path, 'utf8')).toBe(content);
});

test.runIf(process.platform === 'linux')('two launchers cannot share a journal', async () => {
  const path = fileWith('');
  const first = await open(path);
  await expect(open(path)).rejects.toThrow('another radixrun');
  await first.close();
});

test('a journal that fills up stops the job with 123, and the next run does the rest', async () => {
  // A record's length grows with the digits of its task's duration. With commands this long, 1 KiB ends in the middle
  // of the fifth record, however slowly the tasks run.
  const commands = Array.from({ length: 20 }, (_, index) => `echo ${index} #`.padEnd(84, '-'));
  const cwd = folderWith({ list: commands.join('\n') });
  const line = 'radixrun --local-hosts 1:1 --tasks list --journal journal';
  // Past this limit of 1 KiB a write is cut short and then fails, as on a full disk.
  expect(await startShell(`ulimit -f 1; ${line}`, { cwd }).finished).toMatchObject({
    status: 123,
    stderr: expect.stringContaining('cannot write the journal journal: file too large'),
  });
  expect(statSync(join(cwd, 'journal')).size).toBe(1024);
  const { status, stdout, stderr } = await startShell(line, { cwd }).finished;
  expect({ status, stderr }).toEqual({
    status: 0,
    stderr: 'radixrun: 4 of 20 tasks were done in earlier runs\n',
  });
  expect(stdout.match(/\d+$/gm)?.map(Number)).toEqual([...commands.keys()].slice(4));
  expect(await doneOf(join(cwd, 'journal'), commands)).not.toContain(false);
});

test('an event file that fills up costs a warning, and not the job', async () => {
  const cwd = folderWith({ list: 'true\n'.repeat(20) });
  const line = 'ulimit -f 1; radixrun --local-hosts 1 --tasks list --events events';
  expect(await startShell(line, { cwd }).finished).toMatchObject({
    status: 0,
    stderr: 'radixrun: warning: no more events go to events: file too large\n',
  });
});

describe('a task is not recorded as done', () => {
  const tasks = ['true', 'head -c 2000 /dev/zero'];

  test.each([
    ['its standard output', '>out'],
    ['its output file', '--output dir=logs:nocopy'],
  ])('if %s is full', async (_, output) => {
    const cwd = folderWith({ list: tasks.join('\n') });
    const line = `ulimit -f 1; radixrun --local-hosts 1 --tasks list --journal journal ${output}`;
    expect((await startShell(line, { cwd }).finished).status).toBe(123);
    expect(await doneOf(join(cwd, 'journal'), tasks)).toEqual([true, false]);
  });

  test('until a slow reader has taken its output', async () => {
    const journal = fileWith('');
    const reader = deferred();
    const stdout = new Writable({
      write: (_bytes, _encoding, done) => void reader.promise.then(() => done()),
    });
    const job = launch({ localHosts: 1, tasks, journal, stdout });
    await new Promise((resolve) => job.on('rank-exit', ({ rank }) => rank === 2 && resolve(rank)));
    expect(await doneOf(fileWith(readFileSync(journal)), tasks)).toEqual([true, false]);
    reader.resolve();
    expect((await job.result).status).toBe(0);
    expect(await doneOf(journal, tasks)).toEqual([true, true]);
  });

  test('if its output is dropped because the job is cancelled', async () => {
    const cwd = scratchDir();
    const journal = fileWith('');
    // The first task fills the launcher's queue, so the output of the second never leaves its host.
    const stalled = [
      'head -c 1200000 /dev/zero',
      'until [ -e full ]; do sleep 0.02; done; echo $$; echo $$ >pid',
    ];
    const job = launch({
      localHosts: '1:2',
      tasks: stalled,
      journal,
      cwd,
      stdout: new Writable({ write() {} }),
      graceMs: 0,
    });
    let bytes = 0;
    job.on('output', (chunk) => (bytes += chunk.bytes.length));
    // The tags count in the queue too, so it is full a little before this many bytes of output have come.
    await until(() => bytes > 2 ** 20 - 1024, 'a full queue');
    writeFileSync(join(cwd, 'full'), '');
    const pid = await until(
      () => existsSync(join(cwd, 'pid')) && Number(readFileSync(join(cwd, 'pid'), 'utf8')),
      'a pid',
    );
    await until(() => !isAlive(pid), "the task's end");
    job.cancel();
    await job.result;
    expect(await doneOf(journal, stalled)).toEqual([false, false]);
  });
});

test('--chaos reads what it describes, and refuses the rest in its own words', () => {
  expect(parseChaos(['daemon:fe80::1@2m', 'rank@0.5', 'seed=7'])).toEqual({
    seed: 7,
    faults: [
      { kind: 'daemon', target: 'fe80::1', atMs: 120_000 },
      { kind: 'rank', target: undefined, atMs: 500 },
    ],
  });
  const item = fc.string({
    unit: fc.constantFrom('daemon', 'rank', 'seed=', ':', '@', '1', 's', '-'),
    maxLength: 6,
  });
  const check = (text: string) => {
    try {
      for (const { atMs } of parseChaos([text]).faults) expect(atMs).toBeGreaterThanOrEqual(0);
    } catch (error) {
      expect(error).toMatchObject({ name: 'LaunchError', message: expect.stringContaining('--chaos') });
    }
  };
  fc.assert(fc.property(item, check), { seed: 1, numRuns: 2000 });
});
