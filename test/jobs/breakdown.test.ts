// A bug that one job meets ends that job, and no other job or daemon.

import { expect, test } from 'vitest';
import { DrivenController } from './driven-controller.ts';
import { counting, withCluster } from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const OWN_FAULT = { status: 123, outcome: 'failed', message: expect.stringContaining('a bug in radixrun') };

/** Job 1 has a rank on each of two hosts, job 2 runs beside it, and jobs 3 and 4 wait. */
function busyDvm() {
  const dvm = new DrivenController([1, 2]);
  dvm.expectsBugs = true;
  for (const ranks of [2, 1, 1, 1]) dvm.share(ranks);
  return dvm;
}

test('a host gets other work only once it has killed the ranks, and the result waits for all hosts', () => {
  const dvm = busyDvm();
  dvm.silent.add(2);
  dvm.job().hosts[0]!.active.pop();
  dvm.exit(1, 0);
  dvm.reload();
  expect([2, 3, 4].map((job) => dvm.running(job))).toEqual([['0@h2'], ['0@h1'], []]);
  expect(dvm.of('job-end')).toEqual([]);
  dvm.silent.clear();
  dvm.tick(1);
  expect(dvm.running(4)).toEqual(['0@h2']);
  expect(dvm.of('job-end')).toMatchObject([{ id: 1, ...OWN_FAULT }]);
});

test('a job that breaks down on the loss of a host still waits until its ranks there are dead', () => {
  const dvm = busyDvm();
  dvm.job().ranks[0] = null;
  dvm.lose(1, 9000);
  dvm.tick(8999);
  expect(dvm.of('job-end')).toEqual([]);
  dvm.tick(1);
  expect(dvm.of('job-end')).toMatchObject([{ id: 1, ...OWN_FAULT }]);
});

test('a queued job whose placement throws leaves the queue to the next', () => {
  const dvm = busyDvm();
  dvm.job(3).spec.sharing!.placement!.programs[0]!.layout = null;
  dvm.exit(2, 0);
  expect(dvm.of('job-end')).toMatchObject([{ id: 2 }, { id: 3, ...OWN_FAULT }]);
  expect(dvm.running(4)).toEqual(['0@h2']);
});

test.for([
  ['every controller', (nodes) => nodes.forEach(({ service }) => service.state.jobs[0].waiting.push(0))],
  [
    'one host',
    (nodes) => {
      const [rank] = nodes[1].machine.ranks;
      rank.signal = () => expect.fail('a bug');
    },
  ],
  ["a rank's listener", (nodes) => (nodes[1].service.state.jobs[0].spec.output = null)],
] as const)('after a throw in %s, the ranks are killed and the other job succeeds', ([where, damage]) =>
  withCluster({ hosts: 2, script: counting(300) }, async (cluster, sim) => {
    const [broken, other] = [1, 2].map(() => cluster.submit(specOn([1, 2])).job);
    await cluster.running(4);
    await sim.sleep(200);
    damage(cluster.nodes);
    // The listener meets its bug at the rank's next output. The others need an input.
    if (where !== "a rank's listener") broken!.signal('SIGUSR1');
    expect(await broken!.result).toMatchObject(OWN_FAULT);
    expect(cluster.ranks.filter(({ alive }) => alive).map(({ job }) => job.id)).toEqual([2, 2]);
    expect((await other!.result).status).toBe(0);
    await sim.sleep(100);
    for (const { service } of cluster.nodes) expect(service.state).toEqual(cluster.nodes[0]!.service.state);
    for (const logged of cluster.violations.splice(0))
      expect(logged).toContain('a bug in radixrun ends a job');
  }),
);

test("a throw in one of a host's timers ends that job, and the other succeeds", () =>
  withCluster({ hosts: 1, script: counting(300) }, async (cluster) => {
    const broken = cluster.submit(specOn([1], 1, { rankTimeoutMs: 100 })).job;
    const other = cluster.submit(specOn([1])).job;
    await cluster.running(2);
    cluster.nodes[1]!.machine.ranks[0]!.stop = () => expect.fail('a bug');
    expect(await broken.result).toMatchObject(OWN_FAULT);
    expect((await other.result).status).toBe(0);
  }));
