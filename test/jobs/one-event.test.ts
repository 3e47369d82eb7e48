// One event costs one restart, however many hosts it takes.

import { describe, expect, test } from 'vitest';
import { DrivenController, tasksOf } from './driven-controller.ts';
import { hostOn, specOn } from './specs.ts';

function started(policy, rest = {}) {
  const controller = new DrivenController();
  controller.submit(specOn([1, 2, 3], 1, { maxRestarts: 1, hostWaitMs: 1e6, ...policy }, rest));
  return controller;
}

describe.for(['restart', 'restart-all'])('under %s', (onFailure) => {
  test('deaths that are announced far apart share a restart', () => {
    const controller = started({ onFailure });
    controller.silent.add(1).add(2);
    controller.lose(1);
    controller.offer(hostOn(4));
    controller.tick(20_000);
    controller.lose(2);
    controller.offer(hostOn(5));
    controller.tick(500);
    expect(controller.running()).toEqual(['0@h4', '1@h5', '2@h3']);
    expect(controller.job().tally).toMatchObject({ restarts: 1, attempts: 2, hostsLost: 2 });
  });

  test('a replacement that died in the same event costs no restart and no attempt', () => {
    const controller = started({ onFailure });
    controller.silent.add(2).add(4);
    controller.lose(2);
    controller.offer(hostOn(4));
    controller.tick(20_000);
    controller.lose(4);
    controller.offer(hostOn(5));
    controller.tick(500);
    expect(controller.running()).toEqual(['0@h1', '1@h5', '2@h3']);
    expect(controller.job().tally).toMatchObject({ restarts: 1, attempts: 2 });
  });

  test('a host that dies after the ranks have started again is another event', () => {
    const controller = started({ onFailure });
    controller.lose(1);
    controller.offer(hostOn(4));
    controller.tick(500);
    controller.lose(2);
    controller.tick(500);
    expect(controller.of('job-end')).toMatchObject([
      { message: expect.stringContaining('no restarts are left') },
    ]);
  });

  test('so is a new daemon that dies on the same machine', () => {
    const controller = started({ onFailure });
    controller.lose(1);
    controller.offer({ ...hostOn(4), name: 'h1' });
    controller.lose(4);
    controller.tick(500);
    expect(controller.of('job-end')).toMatchObject([
      { message: expect.stringContaining('no restarts are left') },
    ]);
  });

  test('hosts that are preempted one after the other share a restart', () => {
    const controller = started({ onFailure });
    for (const daemon of [1, 2]) controller.apply({ type: 'preempted', daemon, incarnation: 1 });
    controller.offer(hostOn(4), hostOn(5));
    controller.tick(500);
    for (const daemon of [1, 2]) controller.lose(daemon);
    expect(controller.running()).toEqual(['0@h4', '1@h5', '2@h3']);
  });
});

test('a lost task is not handed to a host that died with its last one', () => {
  const controller = started({ onFailure: 'restart' }, tasksOf(3));
  controller.exit(1, 1);
  controller.silent.add(1).add(2);
  controller.lose(1);
  controller.tick(500);
  expect(controller.running()).toEqual(['2@h3']);
  controller.exit(1, 2);
  expect(controller.running()).toEqual(['0@h3']);
  controller.exit(1, 0);
  expect(controller.of('job-end')).toMatchObject([{ status: 0, restartsUsed: 1, attempts: 2 }]);
});
