// A caller of launch(). One of its jobs has this file as its ranks, which use radixrun/client.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { fileURLToPath } from 'node:url';
import {
  connect,
  type Job,
  type JobEvents,
  OverlayError,
  type RankFailure,
  type RankFenceOptions,
  type RankFenceResult,
} from 'radixrun/client';
import {
  type Exit,
  type Failure,
  type Launch,
  launch,
  LaunchError,
  type LaunchEvent,
  type LaunchEvents,
  type LaunchOptions,
  type LaunchResult,
  type MappedRank,
  type OutputChunk,
  type ProgramOptions,
} from 'radixrun/launch';

const sh = (script: string): string[] => ['sh', '-c', script];

interface Run {
  readonly result: LaunchResult;
  readonly events: LaunchEvent[];
  /** Sorted. */
  readonly lines: string[];
}

async function run(options: LaunchOptions, watch?: (job: Launch) => void): Promise<Run> {
  let text = '';
  const stdout = new PassThrough().on('data', (bytes) => (text += bytes));
  const job = launch({ stdout, stderr: 'ignore', ...options });
  const events: LaunchEvent[] = [];
  job.on('event', (...[event]: LaunchEvents['event']) => events.push(event));
  watch?.(job);
  const result = await job.result;
  await new Promise(setImmediate);
  return { result, events, lines: text.split('\n').slice(0, -1).sort() };
}

async function checkSuccess(): Promise<void> {
  const chunks: OutputChunk[] = [];
  let map: readonly MappedRank[] = [];
  const { result, events, lines } = await run(
    {
      command: sh('echo "$RADIXRUN_RANK/$RADIXRUN_SIZE $RADIXRUN_HOST $WORD $(cat)"'),
      localHosts: '2:2',
      ranks: 3,
      mapBy: 'node',
      env: { WORD: '$hi' },
      cwd: process.cwd(),
      stdin: new TextEncoder().encode('input'),
      stdinTo: 'all',
      tag: 'rank',
      radix: 2,
      strategy: 'ring',
      keepalive: { timeMs: 30_000 },
      timeoutMs: 600_000,
      eventsFile: 'events.jsonl',
    },
    (job) => job.on('output', (chunk) => chunks.push(chunk)).on('map', ({ ranks }) => (map = ranks)),
  );
  assert.deepEqual(lines, [
    '[0]<stdout>: 0/3 local1 $hi input',
    '[1]<stdout>: 1/3 local2 $hi input',
    '[2]<stdout>: 2/3 local1 $hi input',
  ]);
  const { status, outcome, size, succeeded, cause, failures, failureCount, hostsLost } = result;
  assert.deepEqual([status, outcome, size, succeeded], [0, 'succeeded', 3, 3]);
  assert.deepEqual([cause, failures, failureCount, hostsLost], [null, [], 0, 0]);
  assert.deepEqual(map.map(({ rank, host, program }) => `${rank} ${host} ${program}`), ['0 local1 0', '1 local2 0', '2 local1 0']);

  const first = chunks.find(({ rank, stream }) => rank === 1 && stream === 'stdout');
  assert.deepEqual([first?.host, first?.offset, first?.bytes[0]], ['local2', 0, '1'.charCodeAt(0)]);
  const count = (type: LaunchEvent['type']): number => events.filter((event) => event.type === type).length;
  assert.deepEqual((['daemon-start', 'daemon-up', 'job-start', 'rank-start', 'rank-exit'] as const).map(count), [2, 2, 1, 3, 3]);
  assert.equal(events.at(-1)?.type, 'job-end');
  const last = JSON.parse(readFileSync('events.jsonl', 'utf8').trimEnd().split('\n').at(-1)!);
  assert.deepEqual([last.version, typeof last.time, last.type, last.status], [1, 'number', 'job-end', 0]);
}

async function checkPrograms(): Promise<void> {
  const programs: ProgramOptions[] = [
    { command: sh('echo master $RANK'), ranks: 1 },
    { command: sh('echo $ROLE $RANK'), ranks: 2, env: { ROLE: 'worker' } },
  ];
  assert.deepEqual((await run({ programs, localHosts: '1:3' })).lines, ['master 0', 'worker 1', 'worker 2']);

  const tasks = { tasks: ['echo one', 'echo two'], journal: 'journal.jsonl', localHosts: 1 };
  assert.deepEqual((await run(tasks)).lines, ['[1]<stdout>: one', '[2]<stdout>: two']);
  const again = await run(tasks);
  assert.deepEqual([again.result.status, again.lines], [0, []]);
}

async function checkFailures(): Promise<void> {
  const failed = await run({ command: sh('[ $RANK = 1 ] && exit 7; exec sleep 600'), localHosts: '1:2' });
  const cause: Failure | null = failed.result.cause;
  const exit: Exit | undefined = cause?.exit;
  assert.deepEqual([failed.result.status, failed.result.outcome], [7, 'failed']);
  assert.deepEqual([cause?.host, cause?.ranks, exit?.kind, exit?.status], ['local1', [1], 'exited', 7]);

  const retried = await run({
    command: sh('[ -e tried ] || { : > tried; exit 3; }'),
    localHosts: 1,
    onFailure: 'restart',
    retries: 1,
    retryOn: [3],
    backoffMs: 0,
  });
  assert.deepEqual([retried.result.status, retried.result.retriesUsed], [0, 1]);

  const statusOf = async (options: LaunchOptions): Promise<[number, LaunchResult['outcome']]> => {
    const { result } = await run({ localHosts: 1, ...options });
    return [result.status, result.outcome];
  };
  assert.equal((await statusOf({ command: ['no-such-program-anywhere'] }))[0], 127);
  assert.deepEqual(await statusOf({ command: ['true'], ranks: 5 }), [125, 'not-started']);
  assert.deepEqual(await statusOf({ command: ['sleep', '600'], timeoutMs: 300 }), [124, 'timed-out']);

  // @ts-expect-error There is no such policy.
  assert.throws(() => launch({ command: ['true'], onFailure: 'shrug' }), LaunchError);
  // @ts-expect-error There is no such option.
  assert.throws(() => launch({ command: ['true'], rnaks: 1 }), { name: 'LaunchError' });
}

async function checkControl(): Promise<void> {
  const command = sh('trap "echo relayed" USR1; echo ready; while :; do sleep 0.05; done');
  const { result, lines } = await run({ command, localHosts: 1, graceMs: 1000 }, (job) => {
    job.once('output', async () => {
      await job.suspend();
      job.resume();
      job.on('output', ({ stream, bytes }) => stream === 'stdout' && bytes.length > 0 && job.cancel('SIGTERM'));
      job.signal('SIGUSR1', 0);
    });
  });
  assert.deepEqual([result.status, result.outcome, lines], [143, 'cancelled', ['ready', 'relayed']]);
}

async function checkClient(): Promise<void> {
  const command = [process.execPath, fileURLToPath(import.meta.url), 'rank'];
  const { result, lines } = await run({ command, localHosts: 3, onFailure: 'continue', stderr: 'inherit' });
  assert.deepEqual([result.status, result.succeeded, lines], [9, 2, ['rank 0 is done', 'rank 1 is done']]);
}

async function asRank(): Promise<void> {
  await using job: Job = await connect({ signal: new AbortController().signal });
  const failure = new Promise<RankFailure>((resolve) => {
    job.once('failure', (...[first]: JobEvents['failure']) => resolve(first));
  });
  assert.deepEqual([job.size, job.attempt, job.failed], [3, Number(process.env.RADIXRUN_ATTEMPT), []]);
  await job.put('square', job.rank ** 2);
  assert.equal(await job.get<number>(2, 'square'), 4);
  const options: RankFenceOptions<string> = { data: `from ${job.rank}`, members: [0, 1, 2], onFailure: 'error' };
  const all: RankFenceResult<string> = await job.fence('all', options);
  assert.deepEqual([all.data.size, all.data.get(1), all.failed], [3, 'from 1', []]);
  if (job.rank === 2) process.exit(9);

  assert.deepEqual((await job.fence('rest', { onFailure: 'continue' })).failed, [2]);
  await assert.rejects(job.fence('strict', { members: [0, 1, 2] }), OverlayError);
  const { rank, host, status } = await failure;
  assert.deepEqual([rank, host, status, job.failed], [2, 'local3', 9, [2]]);
  console.log(`rank ${job.rank} is done`);
}

if (process.argv[2] === 'rank') await asRank();
else {
  for (const check of [checkSuccess, checkPrograms, checkFailures, checkControl, checkClient]) await check();
  console.log('ok');
}
