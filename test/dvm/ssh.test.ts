import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { EventFile, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { COUNTING, checkCounting, newDvm, untilMoreFrom } from './dvm.ts';

describeWith([needs.sshd], 'a DVM on 8 ssh hosts', () => {
  const net = useTestnet(8);
  const without = (...names: string[]) => net.hosts.filter((host) => !names.includes(host));

  test('short jobs, 16 at a time, all give the right status and leave no file open', async () => {
    const dvm = await newDvm(net).up('--host node[1-8]:2');
    const script = inRepository('dist/scripts/accept/dvm-jobs.js');
    const ran = await dvm.start([process.execPath, script, dvm.file, '100']).finished;
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining('100 jobs'), stderr: '' });
    expect((await dvm.ctl('stop')).status).toBe(0);
    await net.untilClean();
  });

  test('the root and then its heir are killed under a job, which loses and repeats no line', async () => {
    const dvm = await newDvm(net).up('--host node[1-8]:2 --radix 2');
    const events = new EventFile();
    const job = dvm.startJob(`-N 1 --on-failure continue --events ${events.path}`, COUNTING);
    await untilMoreFrom(job, net.hosts);
    await dvm.killRoot();
    await dvm.untilStatus(({ root }) => root !== 0);
    await untilMoreFrom(job, net.hosts);
    const heir = await dvm.killRoot();
    await dvm.untilStatus(({ hosts }) => hosts[heir.daemon].cause === 'gone');
    const survivors = without(heir.host);
    await untilMoreFrom(job, survivors);
    expect(sortedLines((await dvm.run('-N 1', 'hostname')).stdout)).toEqual(survivors);

    dvm.open('enough');
    expect((await job.finished).status).toBe(123);
    expect(checkCounting(job.stdout)).toEqual(survivors);
    expect([events.all('rank-start').length, events.all('rank-exit').length]).toEqual([8, 8]);
    expect((await dvm.ctl('stop')).status).toBe(0);
    await net.untilClean();
  });

  test('a host is crashed, booted, grown back in and used, with jobs running throughout', async () => {
    const keepalive = '--keepalive-time 2 --keepalive-interval 1 --keepalive-probes 4 --outage-limit 1';
    const dvm = await newDvm(net).up(`--host node[1-8]:3 --radix 2 ${keepalive}`);
    const job = dvm.startJob('-N 1 --on-failure continue', COUNTING);
    let isOver = false;
    const statuses = (async () => {
      const seen = new Set();
      while (!isOver) seen.add((await dvm.run('--host node3,node5 -N 2', 'sleep 0.3')).status);
      return [...seen];
    })();
    await untilMoreFrom(job, net.hosts);
    await net.crash('node1');
    await net.boot('node1');
    expect(await dvm.ctl('grow node1')).toMatchObject({ status: 0, stdout: 'Added node1\n' });
    expect(await dvm.run('--host node1', 'hostname')).toMatchObject({
      status: 0,
      stdout: 'node1\n'.repeat(3),
    });
    expect((await dvm.status()).hosts[3]).toMatchObject({ host: 'node3', parent: 1 });
    isOver = true;
    expect(await statuses).toEqual([0]);
    dvm.open('enough');
    expect((await job.finished).status).toBe(123);
    expect(checkCounting(job.stdout)).toEqual(without('node1'));

    // Any host can be a client. And stop leaves nothing, although one host is dead and another out of reach.
    const argv = [process.execPath, inRepository('dist/bin/radixctl.cjs'), 'wait', '1', '--dvm', dvm.file];
    expect((await net.startOn('node7', argv).finished).stderr).not.toMatch(/DVM/);
    await dvm.detach('-N 1', 'exec sleep 600');
    await net.crash('node2');
    await net.cut('node8');
    expect(await dvm.ctl('stop')).toMatchObject({ status: 0, stderr: expect.stringMatching(/node2.*node8/) });
    await net.untilClean(['node0', ...without('node8')]);
    await net.heal();
    await net.untilClean();
    expect(existsSync(dvm.file)).toBe(false);
  });

  test('a start that fails on one host leaves nothing on the others', async () => {
    const dvm = newDvm(net);
    const started = await dvm.ctl('start --host node1,node2,node3,nobody@node4');
    expect(started).toMatchObject({
      status: 125,
      stderr: expect.stringContaining('cannot start a daemon on node4'),
    });
    expect(existsSync(dvm.file)).toBe(false);
    await net.untilClean();
  });
});
