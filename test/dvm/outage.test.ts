import { expect, test } from 'vitest';
import { EventFile, startScript } from '../support/launcher.ts';
import { newDvm } from './dvm.ts';

const KEEPALIVE = '--keepalive-time 1 --keepalive-interval 0.5 --keepalive-probes 4';

async function whileStopped(pids: number[], look: () => Promise<unknown>) {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    await look();
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }
}

test('a daemon without a majority shows as isolated, and the DVM resumes in the same view', async () => {
  const dvm = await newDvm().up(`--local-hosts 2 --survivors quorum --outage-limit 2m ${KEEPALIVE}`);
  const before = await dvm.status();
  expect(before.isolated).toBe(false);
  await whileStopped(
    before.hosts.slice(1).map(({ pid }) => pid),
    async () => {
      await dvm.untilStatus(({ isolated }) => isolated);
      const [status, metrics] = await Promise.all([dvm.ctl('status'), dvm.ctl('metrics')]);
      expect(status.stdout).toContain('ISOLATED');
      expect(metrics.stdout).toContain('radixrun_isolated 1');
    },
  );
  const after = await dvm.untilStatus(({ isolated }) => !isolated);
  expect(after.epoch).toBe(before.epoch);
  expect((await dvm.run('-n 2', 'true')).status).toBe(0);
  expect((await dvm.ctl('events --no-follow')).stdout).toMatch(/"type":"isolated"[^]*"type":"resumed"/);
});

test('a launcher that loses all its hosts at once says so, and its job goes on when they are back', async () => {
  const events = new EventFile();
  const script = "trap 'exit 0' USR1; echo up; while :; do sleep 0.05; done 2> /dev/null";
  const job = startScript(`--local-hosts 2 --outage-limit 2m --events ${events.path} ${KEEPALIVE}`, script);
  await job.printed(/up\nup\n/);
  const pids = [await events.daemonPid(1), await events.daemonPid(2)];
  await whileStopped(pids, () => job.printed(/all hosts fell silent at once.*waiting up to 2 ?m/, 'stderr'));
  await events.first('resumed');
  job.kill('SIGUSR1');
  expect((await job.finished).status).toBe(0);
  expect(events.all('host-lost')).toEqual([]);
});
