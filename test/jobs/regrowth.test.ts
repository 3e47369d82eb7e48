import { expect, test } from 'vitest';
import { StdinSender } from '../../lib/jobs/client/stdin.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { DrivenController } from './driven-controller.ts';
import { hostOn, specOn } from './specs.ts';

const POLICY = {
  onFailure: 'restart-all',
  minRanks: 1,
  regrow: true,
  hostWaitMs: 1000,
  maxRestarts: 10,
} as const;

function loseAndShrink(controller: DrivenController, ...daemons: number[]) {
  for (const daemon of daemons) controller.lose(daemon);
  controller.tick(JOB_LIMITS.maxBackoffMs);
}

test('a job regrows in steps, gathers hosts that come together, and pays no restart for it', () => {
  const controller = new DrivenController();
  controller.submit(specOn([1, 2, 3, 4], 1, POLICY));
  loseAndShrink(controller, 1, 2, 3);
  expect(controller.running()).toEqual(['0@h4']);
  expect(controller.of('hosts-wanted').at(-1)).toMatchObject({ slots: 3, regrows: true });

  controller.offer(hostOn(5));
  controller.tick(1000);
  controller.reload();
  controller.offer(hostOn(5), hostOn(6));
  expect(controller.of('regrow')).toEqual([]);
  controller.tick(JOB_LIMITS.regrowGatherMs);
  expect(controller.running()).toEqual(['0@h4', '1@h5', '2@h6']);

  controller.offer(hostOn(7));
  expect(controller.running()).toEqual(['0@h4', '1@h5', '2@h6', '3@h7']);
  expect(controller.of('regrow')).toMatchObject([
    { from: 1, size: 3, hosts: ['h5', 'h6'] },
    { from: 3, size: 4, hosts: ['h7'] },
  ]);
  expect(controller.job().ranks.map(({ attempt }) => attempt)).toEqual([4, 4, 4, 4]);
  expect(controller.job().tally.restarts).toBe(1);
  expect(controller.of('hosts-wanted').at(-1)).toMatchObject({ slots: 0 });
});

test('a job whose input cannot be read again stays small, and keeps that input until it is sure to', () => {
  const controller = new DrivenController();
  controller.submit({ ...specOn([1, 2], 1, POLICY), stdin: 0 });
  loseAndShrink(controller, 1);
  const heard: string[] = [];
  const listener = { unreadable: () => heard.push('unreadable'), spent: () => heard.push('spent') };
  const stdin = new StdinSender({ send() {} }, listener);
  const { id, ranks, hosts } = controller.job();
  const readFrom = (offset: number) =>
    stdin.wanted({ rank: 0, attempt: ranks[0].attempt, offset, again: true }, hosts[ranks[0].host]);
  const length = JOB_LIMITS.stdinReplayBytes + 1;
  stdin.jobChanged(controller.job());
  void stdin.write(new Uint8Array(length));
  readFrom(length);
  readFrom(0);
  expect(heard).toEqual(['spent']);

  controller.apply({ type: 'input-spent', job: id });
  expect(controller.of('hosts-wanted').at(-1)).toMatchObject({ slots: 0 });
  expect(controller.of('warning')).toMatchObject([{ message: expect.stringContaining('will not regrow') }]);
  controller.offer(hostOn(3));
  expect(controller.running()).toEqual(['0@h2']);
  stdin.jobChanged(controller.job());
  readFrom(length);
  readFrom(0);
  expect(heard).toEqual(['spent', 'unreadable']);
});

test('a host that has no room left is not given more when it is offered again', () => {
  const controller = new DrivenController();
  controller.submit(specOn([1, 2], 2, POLICY));
  loseAndShrink(controller, 1);
  controller.offer(hostOn(2, 2));
  controller.tick(60_000);
  expect(controller.running()).toEqual(['0@h2', '1@h2']);
  expect(controller.of('regrow')).toEqual([]);
});

test('a machine that keeps failing is waited out for twice as long each time', () => {
  const controller = new DrivenController([1, 1]);
  controller.share(2, POLICY);
  const waitsMs = [2, 3, 4, 5].map((daemon) => {
    const lostMs = controller.nowMs;
    loseAndShrink(controller, daemon);
    expect(controller.job().size).toBe(1);
    controller.enlist(daemon + 1, 1, { name: 'h2' });
    while (controller.job().size === 1) controller.tick(controller.job().wakeMs! - controller.nowMs);
    return controller.nowMs - lostMs;
  });
  expect(waitsMs).toEqual([JOB_LIMITS.maxBackoffMs, 60_000, 120_000, 240_000]);
  expect(
    controller.of('warning').filter(({ message }) => message.startsWith('h2 keeps failing')),
  ).toHaveLength(3);
});

test('on a DVM it regrows when another job ends, ahead of the queue', () => {
  const controller = new DrivenController([1, 1, 1]);
  controller.share(2, POLICY);
  controller.share(1);
  loseAndShrink(controller, 2);
  controller.share(1);
  controller.exit(2, 0);
  expect(controller.running()).toEqual(['0@h1', '1@h3']);
  expect(controller.job(3).queue).toBe('waiting');
});

test('a job whose ranks have begun to finish is left to finish', () => {
  const controller = new DrivenController([1, 1, 1]);
  controller.share(3, POLICY);
  loseAndShrink(controller, 3);
  controller.exit(1, 0);
  controller.enlist(4, 1);
  controller.exit(1, 1);
  expect(controller.of('regrow')).toEqual([]);
  expect(controller.of('job-end')).toMatchObject([{ status: 0, size: 2 }]);
});

test('a recovery says what it waits for, once, and nothing of a short wait', () => {
  const controller = new DrivenController([1, 1, 1]);
  controller.share(2, { onFailure: 'restart-all' });
  controller.silent.add(1);
  controller.lose(2, 3150);
  for (let second = 0; second < 10; second++) controller.tick(1000);
  expect(controller.of('waiting').map(({ message }) => message)).toEqual([
    'waiting 4s for the lease of the lost ranks to run out',
    'waiting for 1 rank to stop, which may take the grace time of 5s',
  ]);

  const quick = new DrivenController([1, 1, 1]);
  quick.share(2, { onFailure: 'restart-all' });
  quick.lose(2);
  quick.tick(500);
  expect(quick.running()).toEqual(['0@h1', '1@h3']);
  expect(quick.of('waiting')).toEqual([]);
});
