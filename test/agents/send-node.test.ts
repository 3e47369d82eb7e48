import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { radixrun, scratchDir } from '../support/files.ts';
import { EventFile, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';

describeWith([needs.sshd], 'hosts without Node', () => {
  const net = useTestnet(3);
  const launch = (...args: string[]) => net.run([radixrun, ...args]);
  const onAll = (script: string) => Promise.all(net.hosts.map((host) => net.shell(host, script)));

  beforeAll(() => net.removeNode(net.hosts));

  async function setRc(hosts: string[], script: string) {
    for (const host of hosts) {
      await net.shell(host, `echo '${script}' >~/.bashrc`);
      onTestFinished(() => net.shell(host, 'rm ~/.bashrc').then(() => {}));
    }
  }

  test('two launches race to fill a cache that two hosts share, a third host has its own, and all keep it', async () => {
    const shared = scratchDir();
    await setRc(['node1', 'node2'], `export XDG_CACHE_HOME="${shared}/a b"`);
    onTestFinished(() => net.shell('node3', 'rm -r ~/.cache').then(() => {}));
    const events = new EventFile();
    const [all, rival] = await Promise.all([
      launch(
        '--events',
        events.path,
        '--host',
        'node[1-3]:1',
        'sh',
        '-c',
        'hostname; env | grep AS_NODE; true',
      ),
      launch('--transport', 'ssh', '--host', 'node2:1', 'hostname'),
    ]);
    expect([all.status, sortedLines(all.stdout)], all.stderr).toEqual([0, net.hosts]);
    expect(all.stderr).toMatch(/^radixrun: node. has no Node.js, so it is sent this one \(\d+ MiB\).*\n$/);
    expect(rival).toMatchObject({ status: 0, stdout: 'node2\n' });
    expect(events.all('send-node').findLast(({ host }) => host === 'node3')).toSatisfy(
      ({ bytes, totalBytes }) => bytes === totalBytes,
    );
    const hash = createHash('sha256').update(readFileSync(process.execPath)).digest('hex');
    expect(readdirSync(`${shared}/a b/radixrun`)).toEqual([expect.stringContaining(hash)]);
    const again = await launch('--send-node', 'never', '--host', 'node[1-3]:1', 'true');
    expect(again).toMatchObject({ status: 0, stderr: '' });
    await net.untilClean();
  });

  test('a host that cannot use it is told why, and what to do', async () => {
    const bin = scratchDir();
    writeFileSync(`${bin}/uname`, '#!/bin/sh\necho Linux riscv32\n', { mode: 0o755 });
    await setRc(['node1'], `PATH=${bin}:$PATH`);
    for (const [host, options] of [
      ['node2', 'size=1m'],
      ['node3', 'noexec'],
    ] as const) {
      await net.shell(host, `mount -n -t tmpfs -o ${options} tmpfs ~`);
      onTestFinished(() => net.shell(host, 'umount -nl ~').then(() => {}));
    }
    const ended = await Promise.all(net.hosts.map((host) => launch('--host', `${host}:1`, 'true')));
    expect(ended).toMatchObject(
      [
        /Linux riscv32[^]*Install Node\.js[^]*was not sent/,
        /cannot keep[^]*No space left[^]*XDG_CACHE_HOME/,
        /does not run there[^]*Permission denied[^]*noexec/,
      ].map((words) => ({ status: 125, stderr: expect.stringMatching(words) })),
    );
    await net.untilClean();
    expect(await onAll('find ~ -type f -size +0 ! -name .profile ! -name .bashrc')).toEqual(['', '', '']);
    const never = await launch('--send-node', 'never', '--host', 'node2:1', 'true');
    expect(never.stderr).toMatch(/^radixrun: cannot start a daemon on node2: it has no Node\.js 20/);
  });
});
