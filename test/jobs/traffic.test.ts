// What a job costs in entries of the log and in batches of output.

import { expect, test } from 'vitest';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { TOPICS } from '../../lib/jobs/overlay.ts';
import type { Script } from '../../sim/jobs/world/machine.ts';
import { withCluster } from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const daemons = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

test.each([4, 12])('a short job on %i hosts takes three entries', (hosts) =>
  withCluster({ hosts, script: async () => 0 }, async (cluster) => {
    const entries: string[] = [];
    cluster.nodes[0]!.daemon.subscribe<{ type: string }>(TOPICS.log, ({ type }) => void entries.push(type));
    expect((await cluster.submit(specOn(daemons(hosts))).job.result).status).toBe(0);
    expect(entries.filter((type) => type !== 'hello')).toEqual(['inputs', 'inputs', 'parcels']);
  }),
);

test('reports that reach the log twice are told once', () =>
  withCluster({ hosts: 3, script: (rank) => rank.sleep(5000).then(() => 0) }, async (cluster, sim) => {
    const { job, transcript } = cluster.submit(specOn(daemons(3)));
    await sim.until(() => transcript.all('rank-start').length === 3);
    await cluster.nodes[1]!.service.put({ type: 'started', job: 1, rank: 0, attempt: 1, pid: 1000 });
    await job.result;
    expect(transcript.all('rank-start')).toHaveLength(3);
  }));

test('exits that the root had yet to log when it died are not lost', () =>
  withCluster(
    {
      hosts: 4,
      survivors: 'majority',
      script: (rank) => rank.sleep(100 * (rank.launch.rank + 1)).then(() => 0),
    },
    async (cluster, sim) => {
      const { job, transcript } = cluster.submit(specOn(daemons(3)), { from: 4 });
      await sim.until(() => cluster.ranks.some(({ exit }) => exit));
      await sim.sleep(JOB_LIMITS.parcelBatchMs / 2);
      expect(transcript.all('rank-exit')).toEqual([]);
      cluster.nodes[0]!.machine.crash();
      expect(await job.result).toMatchObject({ status: 0, succeeded: 3 });
    },
  ));

test('output in a trickle leaves line by line', async () => {
  const line = 'a line\n';
  const script: Script = async (rank) => {
    for (let count = 0; count < 100; count++) await rank.print(line).then(() => rank.sleep(4));
    return 0;
  };
  await withCluster({ hosts: 1, script }, async (cluster) => {
    const { job, transcript } = cluster.submit(specOn([1]));
    let batches = 0;
    transcript.reading = () => {
      batches++;
      return undefined;
    };
    await job.result;
    expect(transcript.stdout.get('0.1')).toBe(line.repeat(100));
    expect(batches).toBeGreaterThanOrEqual(100);
  });
});
