import { expect, test } from 'vitest';
import { TOPICS } from '../../lib/jobs/overlay.ts';
import { numberOutput, packOutput } from '../../lib/jobs/wire/output.ts';
import { counting, numberedLines, withCluster } from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const head = { rank: 0, attempt: 1, stream: 'stdout', host: 'h1', pid: 1, offset: 0, last: false } as const;
const batchOf = (chunkHead) =>
  numberOutput(packOutput([{ head: chunkHead, parts: [Buffer.from('abc')], length: 3 }]), 1, 1, 0);

/** Sends one payload to daemon 0 while a job runs, and returns what was logged about it. */
function warningsAfter(topic: string, payload: unknown) {
  return withCluster({ hosts: 2, script: counting(20) }, async (cluster) => {
    const { job, transcript } = cluster.submit(specOn([1, 2]));
    await cluster.running(2);
    // Daemon 0 has no input of its own on the way, which it could take this entry for.
    const { daemon } = cluster.nodes[0]!;
    await (topic === TOPICS.messages ? daemon.send(0, topic, payload) : daemon.xcast(topic, payload));
    expect(await job.result).toMatchObject({ status: 0 });
    expect([...transcript.stdout.values()]).toEqual([numberedLines(20), numberedLines(20)]);
    expect(cluster.nodes.map((node) => node.daemon.alive)).toEqual([true, true, true]);
    return { warnings: cluster.violations.splice(0), events: transcript.all('warning') };
  });
}

test.for([
  ['an entry that is null', TOPICS.log, null],
  ['an entry without inputs', TOPICS.log, { type: 'inputs', timeMs: 0 }],
  ['a piece of a file without bytes', TOPICS.files, { job: 1, session: 1, index: 0, offset: 0, last: true }],
  ['a parcel without reports', TOPICS.messages, { type: 'parcel', parcel: {} }],
  ['a snapshot without jobs', TOPICS.messages, { type: 'snapshot', hello: 0, timeMs: 0, state: {} }],
  ['output without a header', TOPICS.messages, Buffer.alloc(3)],
  ['output without a table', TOPICS.messages, Buffer.alloc(28)],
  ['output that is cut short', TOPICS.messages, batchOf(head).subarray(0, -1)],
  ['output of an unknown stream', TOPICS.messages, batchOf({ ...head, stream: 'stdin' })],
] as const)('%s is ignored with a warning', async ([, topic, payload]) => {
  const { warnings } = await warningsAfter(topic, payload);
  expect(warnings).toEqual(
    Array(topic === TOPICS.messages ? 1 : 3).fill(expect.stringContaining('ignored a malformed message')),
  );
});

test('every daemon skips a malformed input, and applies the rest of its entry', async () => {
  const inputs = [
    { type: 'exited', job: 1, rank: 0, attempt: 1, exit: null, drained: true },
    { type: 'warning', job: 1, topic: 'test', message: 'applied' },
  ];
  expect(await warningsAfter(TOPICS.log, { type: 'inputs', timeMs: 0, inputs })).toEqual({
    warnings: Array(3).fill(expect.stringContaining('skipped a malformed input')),
    events: [{ type: 'warning', message: 'applied' }],
  });
});
