import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import { EventFile, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { mustRun } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';

describeWith([needs.sshd], 'the single executable, where no machine has Node', () => {
  const net = useTestnet(3);
  const bin = mkdtempSync(join(tmpdir(), 'radixrun-executable-'));

  beforeAll(async () => {
    await mustRun([process.execPath, inRepository('dist/scripts/build/executable/main.js'), bin]);
    await net.removeNode(['node0', ...net.hosts]);
  });
  afterAll(() => rmSync(bin, { recursive: true }));

  test('is all three commands', async () => {
    const script = `PATH=${bin}:$PATH; radixd --help | head -n 1
      radixctl start --dvm dvm --host node1:1 >/dev/null; radixrun --dvm dvm hostname; radixctl stop --dvm dvm`;
    const { status, stdout, stderr } = await net.run(['sh', '-ec', script], { cwd: scratchDir() });
    expect([status, stdout], stderr).toEqual([0, expect.stringMatching(/^Usage: radixd .*\nnode1\n/)]);
  });

  test('finishes a job with a crash and a restart, on hosts that open only port 22', async () => {
    await net.wall(['node0', ...net.hosts], 'drop');
    // The spare has to be sent the file, which must then be its supervisor too.
    await net.shell('node3', `mount -n -t tmpfs tmpfs ${bin}; mount -n --bind /dev/null /usr/bin/perl`);
    const events = new EventFile();
    const options = `--host node[1-3]:1 --spares 1 --on-failure restart-all --events ${events.path}
      --keepalive-time 1 --keepalive-interval 0.5 --keepalive-probes 6`;
    const script = 'echo $(hostname) $RADIXRUN_ATTEMPT; [ $RADIXRUN_ATTEMPT = 2 ] || exec sleep 300';
    const job = net.start([`${bin}/radixrun`, ...options.split(/\s+/), 'sh', '-c', script]);
    await job.printed(/(node. 1\n){2}/);
    await net.crash('node2');
    const { status, stdout, stderr } = await job.finished;
    expect([status, sortedLines(stdout)], stderr).toEqual([0, ['node1 1', 'node1 2', 'node2 1', 'node3 2']]);
    expect(events.all('host-lost')).toMatchObject([{ host: 'node2', cause: 'silent' }]);
    expect(new Set(events.all('send-node').map(({ host }) => host))).toEqual(new Set(['node3']));
    await net.untilClean(net.hosts);
  });
});
