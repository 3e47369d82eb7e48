import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { formatEvent } from '../../launcher/run/event-log.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import {
  commandLine,
  EventFile,
  folderWith,
  runScript,
  sortedLines,
  startScript,
  startShell,
} from '../support/launcher.ts';
import { run } from '../support/processes.ts';

describe('exit statuses', () => {
  test.for([
    [
      'a rank that fails',
      '[ $RANK = 1 ] && exit 7; exec sleep 3600',
      7,
      'rank 1 on local2 exited with status 7',
    ],
    ['a rank that is killed', '[ $RANK = 0 ] && kill -KILL $$; exec sleep 3600', 137, 'killed by SIGKILL'],
  ] as const)('%s stops the others and gives its status', async ([, script, status, words]) => {
    expect(await runScript('--local-hosts 2', script)).toMatchObject({
      status,
      stderr: expect.stringContaining(words),
    });
  });

  test('under continue, the others finish and the first failure still counts', async () => {
    const events = new EventFile();
    const script = `[ $RANK = 0 ] && exit 3; until grep -q rank-exit ${events.path}; do sleep 0.05; done; echo finished`;
    const options = `--local-hosts 2 --on-failure continue --events ${events.path}`;
    expect(await runScript(options, script)).toMatchObject({ status: 3, stdout: 'finished\n' });
  });

  test.for([
    ['no-such-program', 127, 'no-such-program'],
    ['./data', 126, 'data is not executable'],
    ['--wdir /no/such/folder true', 125, '/no/such/folder'],
    ['--stdin 5 true', 125, '--stdin names rank 5'],
    ['--preload-files missing true', 125, 'cannot preload missing'],
    ['--events /no/such/folder/log true', 125, 'cannot write events'],
    ['--output dir=data/logs true', 125, 'cannot write output'],
    ['--timeout 2 sleep 3600', 124, 'time limit'],
  ] as const)('%s gives %i', async ([line, status, words]) => {
    const ended = await run(commandLine(`--local-hosts 1 ${line}`), { cwd: folderWith({ data: '' }) });
    expect(ended).toMatchObject({ status, stdout: '', stderr: expect.stringContaining(words) });
  });

  test.for([
    ['abort', ''],
    ['continue', '1\n'],
  ])('a daemon that dies while another is starting is a lost host (%s)', async ([policy, survivors]) => {
    const events = new EventFile();
    const late = `#!/bin/sh\nuntil grep -q '"failed":.1' ${events.path}; do sleep 0.05; done; shift; exec sh -c "$*"\n`;
    const options = `-H localhost,late --ssh-agent ./late --on-failure ${policy} --events ${events.path}`;
    const job = startScript(options, policy === 'abort' ? 'exec sleep 3600' : 'echo $RANK', {
      cwd: folderWith({ late }, 0o755),
    });
    process.kill(await events.daemonPid(1), 'SIGKILL');
    expect(await job.finished).toMatchObject({
      status: 123,
      stdout: survivors,
      stderr: expect.stringContaining('lost localhost: daemon 1 is gone'),
    });
  });

  test("a file of the launcher's own whose name would be changed is refused", async () => {
    const ended = await startShell(`radixrun -n 1 --events $'\\xff' true`).finished;
    expect(ended).toMatchObject({ status: 125, stderr: expect.stringContaining('not valid UTF-8') });
  });
});

describe('a rank', () => {
  test('knows its place in the job under all three sets of names', async () => {
    const names = [
      '$RADIXRUN_RANK/$RADIXRUN_SIZE $RADIXRUN_LOCAL_RANK/$RADIXRUN_LOCAL_SIZE',
      '$OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE',
      '$RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE',
      '$RADIXRUN_HOST $GROUP_RANK $RADIXRUN_JOB $RADIXRUN_ATTEMPT $MASTER_PORT',
    ];
    const { stdout } = await runScript('--local-hosts 2:2 -n 3 -x MASTER_PORT=99', `echo ${names.join(' ')}`);
    expect(sortedLines(stdout)).toEqual([
      `${'0/3 0/2 '.repeat(3)}local1 0 1 1 99`,
      `${'1/3 1/2 '.repeat(3)}local1 0 1 1 99`,
      `${'2/3 0/1 '.repeat(3)}local2 1 1 1 99`,
    ]);
  });

  test('of each program has its own command, variables and directory', async () => {
    const say = (name: string) => ['sh', '-c', `echo $RANK ${name} $A $PWD`];
    const line = commandLine(
      '--local-hosts 2 -n 1 -x A=1 --wdir sub',
      ...say('one'),
      ':',
      '-x',
      'A=2',
      ...say('two'),
    );
    const cwd = scratchDir();
    mkdirSync(join(cwd, 'sub'));
    expect(sortedLines((await run(line, { cwd })).stdout)).toEqual([`0 one 1 ${cwd}/sub`, `1 two 2 ${cwd}`]);
  });

  test('starts among preloaded files, and can still be a program from the launch directory', async () => {
    const cwd = folderWith({ show: '#!/bin/sh\ncat in/deep/a b; ls\n', b: 'B\n' }, 0o755);
    mkdirSync(join(cwd, 'in/deep'), { recursive: true });
    writeFileSync(join(cwd, 'in/deep/a'), 'A\n');
    const { stdout } = await run(commandLine(`--local-hosts 1 --preload-files in,${cwd}/b ./show`), { cwd });
    expect(stdout).toBe('A\nB\nb\nin\n');
  });
});

describe('the event log', () => {
  test('tells a job from its daemons to its end', async () => {
    const events = new EventFile();
    const options = `--local-hosts 3 --radix 2 --on-failure continue --events ${events.path}`;
    const job = startScript(options, '[ $RANK != 0 ] || exec sleep 3600');
    await events.count('rank-exit', 2);
    await events.count('rank-start', 3);
    process.kill(await events.daemonPid(1), 'SIGKILL');
    expect((await job.finished).status).toBe(123);
    for (const event of events.all()) expect(event).toMatchObject({ version: 1, time: expect.any(Number) });
    expect(events.all('view').at(-1).failed).toEqual([1]);
    expect(events.all('host-lost')).toMatchObject([
      { host: 'local1', ranks: [0], heir: 3, heirHost: 'local3' },
    ]);
    expect(events.all().at(-1)).toMatchObject({ type: 'job-end', status: 123 });

    const sample = readFileSync(inRepository('test/formats/events-1.jsonl'), 'utf8');
    for (const line of sample.split(/^/m)) {
      const { version: _, time, ...event } = JSON.parse(line);
      expect(formatEvent(event, time)).toBe(line);
      expect(events.all(event.type).flatMap(Object.keys)).toEqual(expect.arrayContaining(Object.keys(event)));
    }
  });

  test('ends with the status also when the job never starts', async () => {
    const events = new EventFile();
    await run(commandLine(`--events ${events.path} --local-hosts 1 -n 2 true`));
    expect(events.all().at(-1)).toMatchObject({ type: 'job-end', status: 125, outcome: 'not-started' });
  });

  test('can share standard error without emptying it, or go to a pipe', async () => {
    const script = `echo kept > log; radixrun -n 1 --events /dev/stderr true 2>> log; head -1 log; grep -c job-end log
      radixrun -n 1 --events >(grep -c job-end) true; wait $!`;
    expect((await startShell(script, { cwd: scratchDir() }).finished).stdout).toBe('kept\n1\n1\n');
  });

  test('that cannot be written costs one warning, and not the job', async () => {
    const { status, stderr } = await run(commandLine('-n 1 --events /dev/full true'));
    expect(status).toBe(0);
    expect(stderr).toMatch(/^radixrun: warning: no more events go to \/dev\/full: no space.*\n$/);
  });
});

test('the demonstration kills a daemon, draws the tree twice and finishes', async () => {
  const { status, stdout } = await run([process.execPath, inRepository('dist/scripts/demo.js')]);
  expect(stdout).toMatch(
    /launcher\n {2}├─ daemon 1 [^]*kill -9[^]*daemon 5 has taken its place[^]*All 7 surviving/,
  );
  expect(status).toBe(0);
});
