// Hosts that are lost with the root may have started attempts that the survivors never hear of.

import { expect, test } from 'vitest';
import { DrivenController, tasksOf } from './driven-controller.ts';
import { withCluster } from './simulated-cluster.ts';
import { specOn } from './specs.ts';

const view = (epoch: number, hasNewRoot: boolean, ...dead: number[]) => ({
  type: 'view',
  epoch,
  hasNewRoot,
  deaths: dead.map((daemon) => ({ daemon, incarnation: 1 })),
});

/** A DVM of two hosts with a slot each, which runs tasks 0 and 1 of ten and has just lost its daemon 0. */
function afterRootDied() {
  const dvm = new DrivenController([1, 1]);
  dvm.share(2, { onFailure: 'restart' }, tasksOf(10));
  dvm.apply(view(5, true, 0));
  dvm.exit(1, 0);
  dvm.lose(0, 9000);
  return dvm;
}

test('the loss of a root without slots delays tasks only until all daemons follow the new one', () => {
  const dvm = afterRootDied();
  dvm.apply({ type: 'reserve-wanted', job: 1, host: 0, upTo: 2 });
  expect([dvm.running(), dvm.job().hosts[0]!.reserve]).toEqual([['1@h2'], []]);
  dvm.apply({ type: 'followed', epoch: 5 });
  expect(dvm.running()).toEqual(['1@h2', '2@h1']);
});

test('a host that never follows the new root holds back every task, until its ranks are surely dead', () => {
  const dvm = afterRootDied();
  dvm.apply(view(6, false, 2));
  dvm.apply({ type: 'followed', epoch: 5 });
  dvm.reload();
  dvm.lose(2, 9000);
  dvm.tick(8999);
  expect(dvm.running()).toEqual([]);
  expect(dvm.of('warning')).toMatchObject([
    { message: expect.stringContaining('nothing more starts for 9 s') },
  ]);
  dvm.tick(1);
  expect(dvm.running()).toEqual(['1@h1']);
});

test('a host that is lost after the takeover holds back only its own task', () => {
  const dvm = afterRootDied();
  dvm.apply({ type: 'followed', epoch: 5 });
  dvm.apply(view(6, false, 2));
  dvm.lose(2, 9000);
  dvm.exit(1, 2);
  expect(dvm.running()).toEqual(['3@h1']);
});

test('a queued job waits for a root that had slots, and a job that could not use it does not', () => {
  const dvm = new DrivenController([1, 2]);
  dvm.share(3);
  dvm.share(1);
  dvm.apply(view(5, true, 1));
  dvm.lose(1, 9000);
  dvm.apply({ type: 'followed', epoch: 5 });
  dvm.share(1);
  expect([dvm.running(2), dvm.running(3)]).toEqual([[], ['0@h2']]);
  dvm.tick(9000);
  expect(dvm.running(2)).toEqual(['0@h2']);
});

test.for([
  [{ onFailure: 'continue', success: 0 }, 9000],
  [{ onFailure: 'restart', maxRestarts: 0 }, 9000],
  [{ onFailure: 'abort' }, 0],
] as const)('under %o, the result comes %i ms after the loss of a busy host', ([policy, waitMs]) => {
  const controller = new DrivenController();
  controller.submit(specOn([1, 2], 1, policy));
  controller.lose(2, 9000);
  if (policy.onFailure === 'continue') controller.exit(1, 0);
  while (controller.of('job-end').length === 0) controller.tick(1000);
  expect(controller.nowMs).toBe(waitMs);
});

test('a cancel does not wait for a lost host', () => {
  const controller = new DrivenController();
  controller.submit(specOn([1, 2], 1, { onFailure: 'continue' }));
  controller.lose(2, 9000);
  controller.apply({ type: 'cancel', job: 1, status: 130, signal: 'SIGTERM' });
  expect(controller.of('job-end')).toMatchObject([{ status: 130 }]);
});

test('no task runs twice at once when a host and the root are cut off together', async () => {
  // The old root gives h1 task 2 after the cut, and there it runs until the lease ends.
  const script = (rank) =>
    rank.sleep(rank.job.host === 'h1' && rank.launch.rank > 0 ? 1e9 : 50).then(() => 0);
  await withCluster({ hosts: 4, survivors: 'majority', script }, async (cluster, sim) => {
    const spec = specOn([1, 2], 1, { onFailure: 'restart' }, tasksOf(4));
    const { job } = cluster.submit(spec, { from: 4 });
    await cluster.running(2);
    sim.partition(cluster.nodes.slice(0, 2).map(({ daemon }) => daemon));
    const overlaps = new Set<number>();
    let isOver = false;
    void job.result.then(() => (isOver = true));
    await sim.until(() => {
      const tasks = cluster.ranks.filter(({ executes }) => executes).map(({ launch }) => launch.rank);
      for (const [index, task] of tasks.entries()) if (tasks.indexOf(task) < index) overlaps.add(task);
      return isOver;
    });
    expect([...overlaps]).toEqual([]);
    expect(await job.result).toMatchObject({ status: 0, succeeded: 4 });
  });
});
