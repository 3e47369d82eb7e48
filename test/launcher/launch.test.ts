import { PassThrough, Writable } from 'node:stream';
import { LaunchError, launch } from 'radixrun/launch';
import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { sortedLines } from '../support/launcher.ts';
import { isAlive, run } from '../support/processes.ts';

function collector() {
  const stream = Object.assign(
    new Writable({ write: (bytes, _, done) => done(void (stream.text += bytes)) }),
    { text: '' },
  );
  return stream;
}

test('a job that succeeds logs no warning or error, at any depth of the tree', async () => {
  const job = launch({ command: ['true'], localHosts: 3, radix: 2, logLevel: 'warn' });
  const lines: string[] = [];
  job.on('log', ({ line }) => lines.push(line));
  expect(await job.result).toMatchObject({ status: 0 });
  expect(lines).toEqual([]);
});

test('runs a job, with events in order, output and a result', async () => {
  const stdout = collector();
  const job = launch({
    command: ['sh', '-c', 'echo $RANK $A $(cat)'],
    localHosts: 2,
    env: { A: 'a' },
    stdin: Buffer.from('in'),
    stdout,
  });
  const types: string[] = [];
  const daemons: number[] = [];
  const byRank = ['', ''];
  job.on('event', ({ type }) => type === 'view' || types.includes(type) || types.push(type));
  job.on('daemon-up', ({ pid }) => daemons.push(pid));
  job.on('output', ({ rank, bytes }) => (byRank[rank] += Buffer.from(bytes)));
  expect(await job.result).toMatchObject({ status: 0, outcome: 'succeeded', size: 2, succeeded: 2 });
  expect(types).toEqual([
    'daemon-start',
    'daemon-up',
    'map',
    'job-start',
    'rank-start',
    'rank-exit',
    'job-end',
  ]);
  expect(byRank).toEqual(['0 a in\n', '1 a\n']);
  expect(sortedLines(stdout.text)).toEqual(['0 a in', '1 a']);
  expect(stdout.writableEnded).toBe(false);
  expect(daemons.map(isAlive)).toEqual([false, false]);
});

test('a failed job resolves, with its cause', async () => {
  const programs = [{ command: ['sleep', '3600'] }, { command: ['sh', '-c', 'echo why >&2; exit 9'] }];
  const { status, cause } = await launch({ programs, ranks: 1, localHosts: 2, stderr: 'ignore' }).result;
  expect(status).toBe(9);
  expect(cause).toMatchObject({
    host: 'local2',
    ranks: [1],
    exit: { kind: 'exited', stderr: expect.stringContaining('why') },
  });
});

test('a job that cannot start resolves too', async () => {
  const result = await launch({ command: ['true'], localHosts: 1, ranks: 2 }).result;
  expect(result).toMatchObject({
    status: 125,
    outcome: 'not-started',
    message: expect.stringContaining('not enough slots'),
  });
});

test.for(['before it begins', 'daemon-start', 'map', 'rank-start'])(
  'an abort signal cancels a job at: %s',
  async (moment) => {
    const stop = new AbortController();
    if (moment === 'before it begins') stop.abort();
    const job = launch({ command: ['sleep', '3600'], localHosts: 2, signal: stop.signal });
    job.on('event', ({ type }) => type === moment && stop.abort());
    expect(await job.result).toMatchObject({ status: 143, outcome: 'cancelled' });
  },
);

test("two jobs share a stream without mixing lines, and leave the caller's input usable", async () => {
  const [stdout, stdin] = [collector(), new PassThrough()];
  const results = ['a', 'b'].map(
    (word) => launch({ command: ['printf', word], localHosts: 1, stdout, stdin }).result,
  );
  await Promise.all(results);
  expect(stdout.text).toMatch(/^(?:a\nb|b\na)$/);
  expect(stdin.destroyed).toBe(false);
});

test('a stream that fails ends the job with 123', async () => {
  const stdout = new Writable({ write: (_bytes, _, done) => done(new Error('no room')) });
  expect(await launch({ command: ['yes'], localHosts: 1, stdout }).result).toMatchObject({
    status: 123,
    message: 'cannot write the output: no room',
  });
});

test.for([
  [undefined, 'takes an object'],
  [{}, 'no program'],
  [{ command: 'ls -l' }, 'command must be an array'],
  [{ command: ['true'], rank: 2 }, 'no option rank: did you mean ranks?'],
  [{ command: ['true'], ranks: '2' }, 'ranks must be a whole number'],
  [{ command: ['true'], env: { A: 1 } }, 'env must be an object of strings'],
  [{ command: ['true'], keepalive: { probes: -1 } }, 'probes'],
  [{ programs: [{ command: ['true'], radix: 2 }] }, 'a program has no option radix'],
] as const)('%j is refused at the call', ([options, cause]) => {
  expect(() => launch(options)).toThrow(LaunchError);
  expect(() => launch(options)).toThrow(cause);
});

test('a script ends by itself after its job, although its input stays open', async () => {
  const script = `import { launch } from 'radixrun/launch';
    const { status } = await launch({ command: ['echo', 'rank'], localHosts: 1, stdin: 'inherit', timeoutMs: 3600000 }).result;
    console.log(status);`;
  const ended = await run([process.execPath, '--input-type=module', '-e', script], {
    cwd: inRepository(''),
    input: null,
  });
  expect(ended).toMatchObject({ status: 0, stdout: 'rank\n0\n', stderr: '' });
});
