import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { start, stop } from '../harness/commands.ts';
import { compare, expectThat } from '../harness/comparison.ts';
import { clearHosts, daemonOn, launchCommand } from '../harness/hosts.ts';
import { withOverlay } from '../harness/overlay.ts';
import { figure } from '../harness/report.ts';
import { fewRounds, type Suite, scaled } from './suite.ts';

const SETTLE_MS = 1500;

function residentMb(pid: number | undefined): number {
  const [, kilobytes] = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8')) ?? [];
  expectThat(kilobytes, 'the process has ended');
  return Number(kilobytes) / 1024;
}

async function residentAfter(argv: readonly string[], pidOf?: () => Promise<number>): Promise<number> {
  const child = start(argv);
  try {
    await new Promise((resolve) => child.stdout?.once('data', resolve).once('end', resolve));
    await sleep(SETTLE_MS);
    return residentMb(pidOf ? await pidOf() : child.pid);
  } finally {
    stop(child);
    await clearHosts(['node1']);
  }
}

export const idle: Suite = {
  hosts: 1,
  async *run(effort) {
    const targets = [{ ours: 'radixrun', peer: 'a bare Node', factor: 1.25 }];
    yield await compare(
      { title: 'Memory of an idle daemon', unit: 'MiB resident', better: 'lower', targets },
      fewRounds(effort),
      {
        radixrun: () =>
          residentAfter(launchCommand('radixrun', ['node1'], ['sh', '-c', 'echo; exec sleep 60']) ?? [], () =>
            daemonOn('node1'),
          ),
        'a bare Node': () =>
          residentAfter([process.execPath, '-e', 'fs.writeSync(1, "up"); setInterval(() => {}, 1000)']),
      },
    );
    yield await withOverlay(2, {}, async (daemon, all) => {
      const count = scaled(effort, 60_000);
      const liveBytes = (): Promise<number[]> => Promise.all(all.map((each) => each.call('liveBytes')));
      const before = await liveBytes();
      await daemon(1).call('openFences', count);
      const after = await liveBytes();
      return {
        title: `Live bytes for each of ${figure(count)} open fences`,
        header: ['at the root', 'at the caller'],
        rows: [after.map((bytes, rank) => figure((bytes - (before[rank] ?? 0)) / count))],
      };
    });
    const seconds = scaled(effort, 15);
    yield await withOverlay(2, {}, async (daemon) => {
      await sleep(200);
      const before = await daemon(1).call('stats');
      await sleep(1000 * seconds);
      const after = await daemon(1).call('stats');
      const perMinute = (...keys: (keyof typeof after)[]): string =>
        figure((60 / seconds) * keys.reduce((sum, key) => sum + after[key] - before[key], 0));
      return {
        title: 'Traffic on an idle link, a minute',
        header: ['frames', 'bytes'],
        rows: [[perMinute('framesSent', 'framesReceived'), perMinute('bytesSent', 'bytesReceived')]],
      };
    });
  },
};
