// What a daemon keeps of the jobs that have ended.

import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { OutputBacklog } from '../../lib/jobs/serving/backlog.ts';
import { EventHistory } from '../../lib/jobs/serving/history.ts';
import { DVM_LIMITS } from '../../lib/jobs/serving/limits.ts';
import { withCluster } from '../jobs/simulated-cluster.ts';
import { specOn } from '../jobs/specs.ts';
import { inRepository } from '../support/files.ts';
import { mustRun } from '../support/processes.ts';

const AT_ONCE = 50;

function collectGarbage() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
}

test('of ended jobs only the last results and events are kept, and no job itself', async () => {
  const count = JOB_LIMITS.keptResults + 100;
  const history = new EventHistory({ wallTimeMs: () => 0 });
  const jobs: WeakRef<{ id: number }>[] = [];
  const tokens: string[] = [];
  await withCluster({ hosts: 1, script: (rank) => rank.print('x\n').then(() => 0) }, async (cluster, sim) => {
    for (const { service } of cluster.nodes) {
      await service.ready;
      service.observe((effect) => effect.type === 'attached' && jobs.push(new WeakRef(effect.job!)));
    }
    const { service, machine } = cluster.nodes[1]!;
    service.observe((effect) => {
      if (effect.type === 'attached') tokens.push(effect.token);
      if (effect.type === 'event') history.addOfJob(effect);
    });
    while (tokens.length < count) {
      await Promise.all(Array.from({ length: AT_ONCE }, () => cluster.submit(specOn([1])).job.result));
      await sim.sleep(1000);
      machine.ranks.length = 0;
    }
    expect(service.state).toMatchObject({ jobs: [], ended: { length: JOB_LIMITS.keptResults } });
    collectGarbage();
    expect(jobs).toHaveLength(2 * count);
    // V8 itself may hold on to an object that it has just seen. A leak would keep every job.
    expect(jobs.filter((job) => job.deref()).length).toBeLessThan(AT_ONCE);
  });
  expect(history.latest).toHaveLength(DVM_LIMITS.latestEvents);
  expect(tokens.filter((token) => history.eventsOf(token).length > 0)).toHaveLength(JOB_LIMITS.keptResults);
});

test('a backlog keeps a line without the read that it came in', () => {
  const backlog = new OutputBacklog(false);
  const bytes = Buffer.alloc(65_536, 'line\n').subarray(5, 10);
  backlog.add([{ rank: 0, attempt: 1, stream: 'stdout', host: 'h', pid: 1, offset: 0, bytes, last: false }]);
  expect(backlog.chunks.map((chunk) => Buffer.from(chunk.bytes.buffer).toString())).toEqual(['line\n']);
});

test("a steady heap's young space does not grow under work that makes another's", async () => {
  const growthAfter = async (prelude: string) => {
    const script = `
      import { getHeapSpaceStatistics } from 'node:v8';
      import { keepHeapSteady } from ${JSON.stringify(inRepository('dist/daemon/dvm/heap.js'))};
      const young = () => getHeapSpaceStatistics().find((space) => space.space_name === 'new_space').space_size;
      const latest = [];
      const work = (count) => { for (let at = 0; at < count; at++) latest[at % 50_000] = { at }; };
      ${prelude};
      work(50_000);
      const before = young();
      work(3_000_000);
      console.log(young() / before);`;
    return Number(await mustRun([process.execPath, '--input-type=module', '-e', script]));
  };
  expect(await growthAfter('')).toBeGreaterThan(1);
  expect(await growthAfter('keepHeapSteady()')).toBeLessThanOrEqual(1);
});
