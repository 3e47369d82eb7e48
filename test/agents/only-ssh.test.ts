// Real hosts whose firewalls let only ssh in. test/sim/tunnel.test.ts has the same logic under many more faults.
import { createHash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { radixrun, scratchDir } from '../support/files.ts';
import { EventFile, processState, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

describeWith([needs.sshd], 'hosts that only ssh reaches', () => {
  const net = useTestnet(3);

  function launch(options: string, script: string) {
    const events = new EventFile();
    const argv = [radixrun, '--events', events.path, ...options.split(' '), 'sh', '-c', script];
    const launcher = net.start(argv, { input: null });
    const tunnels = (state: string): string[] =>
      events.all('tunnel').flatMap((event) => (event.state === state ? event.host : []));
    return { launcher, events, tunnels };
  }

  async function sshTo(host: string) {
    const pattern = new RegExp(`^node0: (\\d+) ssh .* ${host} exec`);
    return Number((await net.leftovers(['node0'])).flatMap((line) => pattern.exec(line)?.[1] ?? [])[0]);
  }

  test('behind NAT and a jump host, a job outlives a broken ssh, and restarts once after a killed daemon', async () => {
    await net.wall(['node0'], 'drop', '');
    await net.wall(['node1'], 'drop');
    await net.wall(['node2', 'node3'], 'drop', `ip saddr . tcp dport != { ${net.address('node1')} . 22 }`);
    const { launcher, events, tunnels } = launch(
      '--ssh-args=-Jnode1 --on-failure restart-all --host node2:1,node3:1',
      'echo $(hostname) $RADIXRUN_ATTEMPT $MASTER_ADDR; [ $RADIXRUN_ATTEMPT = 2 ] || exec sleep 300',
    );
    await launcher.printed(/(node. 1 .*\n){2}/);
    process.kill(await sshTo('node2'), 'SIGKILL');
    await events.first('tunnel', { host: 'node2', state: 'mended' });
    process.kill(await events.daemonPid(2), 'SIGKILL');
    const { status, stdout } = await launcher.finished;
    const lines = ['node2 1', 'node2 2', 'node3 1', 'node3 2'].map(
      (line) => `${line} ${net.address('node2')}`,
    );
    expect([status, sortedLines(stdout)]).toEqual([0, lines]);
    expect(events.all('host-lost')).toMatchObject([{ host: 'node3', cause: 'gone' }]);
    expect(tunnels('open').sort()).toEqual(['node2', 'node3', 'node3']);
    await net.untilClean();
  });

  test('hosts that cannot reach each other are neighbours in the tree, and pass on large input and output', async () => {
    await net.wall(net.hosts, 'reject with tcp reset', `ip saddr != ${net.address('node0')}`);
    const { launcher, tunnels } = launch(
      '--radix 2 --stdin 2 --host node[1-3]:1',
      '[ $RADIXRUN_RANK != 2 ] || cat',
    );
    const input = `${randomBytes(3_000_000).toString('hex').replaceAll('a', '\n')}\n`;
    launcher.child.stdin!.end(input);
    const { status, stdout, stderr } = await launcher.finished;
    const digest = (text: string) => createHash('sha256').update(text).digest('hex');
    expect([status, digest(stdout), stderr]).toEqual([0, digest(input), '']);
    expect(tunnels('open').sort()).toEqual(['node1', 'node3']);
    await net.untilClean();
  });

  test('a login that is so slow that its input is ended is made again, for the sake of the tunnel', async () => {
    await net.wall(['node0'], 'reject', '');
    const agent = `${scratchDir()}/agent`;
    // The first time, it passes nothing on before its input has ended.
    const script = '[ -e "$0.in" ] && exec ssh "$@"; cat >"$0.in"; exec ssh "$@" <"$0.in"';
    writeFileSync(agent, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    const { launcher } = launch(`--ssh-agent ${agent} --host node1:1`, 'hostname');
    expect(await launcher.finished).toMatchObject({ status: 0, stdout: 'node1\n', stderr: '' });
    await net.untilClean();
  });

  test("Ctrl-Z reaches the ranks, and they are gone soon after the launcher's whole group is killed", async () => {
    const argv = [radixrun, '--transport', 'ssh', '--host', 'node1:1', 'sh', '-c', 'echo $$; exec sleep 300'];
    // A shell with job control gives the launcher and its ssh a process group, as at a terminal.
    const shell = net.start(['bash', '-c', 'set -m; "$@" & echo $! >&2; read -r', 'bash', ...argv], {
      input: null,
    });
    await shell.printed(/\d+\n/);
    const [rank, group] = [Number(shell.stdout), Number.parseInt(shell.stderr, 10)];
    process.kill(-group, 'SIGTSTP');
    await until(() => processState(rank) === 'T');
    process.kill(-group, 'SIGKILL');
    shell.child.stdin!.end();
    await net.untilClean();
  });
});
