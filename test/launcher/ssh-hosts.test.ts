import { createHash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import {
  commandLine,
  EventFile,
  folderWith,
  processState,
  scriptLine,
  sortedLines,
} from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

describeWith([needs.sshd], 'on ssh hosts', () => {
  const net = useTestnet(8);
  const printJson = (expression: string) => [process.execPath, '-p', `JSON.stringify(${expression})`];

  test('arguments and values arrive exactly', async () => {
    const hard = ['two words', `"it's"`, '$HOME `id` $(id)', 'a\nb\n', '', '*', '\\', 'é🙂', '-n', '!1'];
    const env = Object.fromEntries(hard.map((value, index) => [`V${index}`, value]));
    const given = hard.flatMap((value, index) => ['-x', `W${index}=${value}`]);
    const show = printJson(
      '[process.argv.slice(1), ..."VW".split("").map((v) => [...Array(10).keys()].map((i) => process.env[v + i]))]',
    );
    const { stdout } = await net.run(commandLine('-H node1 -x V*', ...given, ...show, '--', ...hard), {
      env,
    });
    expect(JSON.parse(stdout)).toEqual([hard, hard, hard]);
  });

  test('only the variables that are asked for travel', async () => {
    const env = { ONE: '1', OTHER: '2', OMPI_MCA_a: '3', RANK: '99' };
    const script = 'echo $ONE,$OTHER,$OMPI_MCA_a,$OMPI_MCA_b,$RANK';
    expect(await net.run(scriptLine('-H node1 -x ONE -x UNSET --mca b 4', script), { env })).toMatchObject({
      stdout: '1,,3,4,0\n',
      stderr: expect.stringContaining('UNSET is not set'),
    });
    const all = await net.run(scriptLine('-H node1 --runtime-options fwd-environment', script), { env });
    expect(all.stdout).toBe('1,2,3,,0\n');
  });

  /** Runs a launch in a folder that only the head host has. */
  const fromPrivateFolder = (setup: string, line: string[]) =>
    net.run([
      'sh',
      '-c',
      `mkdir ~/own && cd ~/own && ${setup} && "$@"; status=$?; rm -r ~/own; exit $status`,
      'sh',
      ...line,
    ]);

  test("hosts that lack the launcher's directory use their home, with one warning", async () => {
    const { stdout, stderr } = await fromPrivateFolder(
      ':',
      scriptLine('-H node1:2,node2', '[ "$PWD" = "$HOME" ] && echo home'),
    );
    expect(stdout).toBe('home\n'.repeat(3));
    expect(stderr).toMatch(/^radixrun: warning: [^\n]*own[^\n]*\n$/);
  });

  test('a program and its data that only the launcher has are sent down the tree, and removed', async () => {
    const data = randomBytes(5_000_000);
    const source = folderWith({ data, tool: '#!/bin/sh\nmd5sum < data\n' }, 0o755);
    const line = commandLine('-H node[1-4] --radix 2 --preload-binary --preload-files data ./tool');
    const { status, stdout } = await fromPrivateFolder(`cp ${source}/* .`, line);
    expect({ status, stdout }).toEqual({
      status: 0,
      stdout: `${createHash('md5').update(data).digest('hex')}  -\n`.repeat(4),
    });
    await net.untilClean();
  });

  test('a host without a slot count has one for each of its own cores', async () => {
    const cwd = folderWith({ hosts: '\ufeffnode1 # any\r\nnode2\tSLOTS=1\r\n' });
    const cores = Number(await net.shell('node1', 'lscpu -p=socket,core | grep -v "#" | sort -u | wc -l'));
    // The launcher is held to one CPU, so that its own count would be the wrong one.
    const { stdout } = await net.run(['taskset', '-c', '0', ...commandLine('--hostfile hosts hostname')], {
      cwd,
    });
    expect(sortedLines(stdout)).toEqual([...Array(cores).fill('node1'), 'node2']);
  });

  test('a user, a port and an alias from the ssh configuration all reach ssh', async () => {
    const cwd = folderWith({
      hosts: `root@node1 port=22 slots=1\nnickname slots=1\n${net.address('node3')}:1\n`,
      config: 'Host nickname\n  HostName node2\nHost *\n  Include ~/.ssh/config /etc/ssh/ssh_config\n',
    });
    const line = commandLine(
      '--hostfile hosts --ssh-args',
      '-F config',
      'sh',
      '-c',
      'echo $RADIXRUN_HOST $(hostname)',
    );
    expect(sortedLines((await net.run(line, { cwd })).stdout)).toEqual([
      `${net.address('node3')} node3`,
      'nickname node2',
      'node1 node1',
    ]);
  });

  test('a host can be an IPv6 address, with the launcher reached over IPv6 too', async () => {
    for (const k of [0, 8]) await net.shell(`node${k}`, `ip -6 address add fd77::${k + 1}/64 dev eth0 nodad`);
    const line = scriptLine(
      '-H root@[fd77::9]:2 --include-interfaces fd77::/64',
      'echo $RADIXRUN_HOST $(hostname)',
    );
    expect(await net.run(line)).toMatchObject({ status: 0, stdout: 'fd77::9 node8\n'.repeat(2) });
    for (const k of [0, 8]) await net.shell(`node${k}`, 'ip -6 address flush dev eth0');
  });

  test('a host that gets no rank is not contacted', async () => {
    const events = new EventFile();
    const { stdout } = await net.run(
      commandLine(`-H node0,node1:2,node2 -n 2 --events ${events.path} hostname`),
    );
    expect(sortedLines(stdout)).toEqual(['node0', 'node1']);
    expect(events.all('daemon-start').map(({ host }) => host)).toEqual(['node0', 'node1']);
  });

  test("a host that ssh cannot reach fails the launch with ssh's words, unless another can stand in", async () => {
    const cwd = folderWith({ hosts: 'node1:1 port=1\nnode2:1\nnode3:1\n' });
    const failed = await net.run(commandLine('--hostfile hosts hostname'), { cwd });
    expect(failed).toMatchObject({
      status: 125,
      stdout: '',
      stderr: expect.stringMatching(/node1[^]*Connection refused/),
    });
    await net.untilClean();
    const { status, stdout, stderr } = await net.run(commandLine('--hostfile hosts -n 2 hostname'), { cwd });
    expect({ status, hosts: sortedLines(stdout) }).toEqual({ status: 0, hosts: ['node2', 'node3'] });
    expect(stderr).toMatch(/warning: [^]*Connection refused[^]*without that host/);
  });

  test('Ctrl-Z during the start-up, which reaches ssh too, stops and continues the launch', async () => {
    const events = new EventFile();
    const go = join(scratchDir(), 'go');
    const options = `-H node[1-4] --launch-concurrency 1 --events ${events.path}`;
    const line = scriptLine(options, `until [ -e ${go} ]; do sleep 0.05; done; hostname`);
    // The shell's job control gives the launcher a group that, as on a terminal, can be stopped.
    const shell = net.start(
      [
        'bash',
        '-c',
        'set -m; "$@" < /dev/null & echo $!; set +m; read _; kill -CONT -$!; wait -f $!',
        'bash',
        ...line,
      ],
      { input: null },
    );
    const launcher = Number((await shell.printed(/^\d+/))![0]);
    await events.first('daemon-up');
    process.kill(-launcher, 'SIGTSTP');
    await until(() => processState(launcher) === 'T');
    writeFileSync(go, '');
    shell.child.stdin!.end();
    const { stdout } = await shell.finished;
    expect(sortedLines(stdout).slice(1)).toEqual(['node1', 'node2', 'node3', 'node4']);
    expect(await events.first('job-end')).toMatchObject({ status: 0 });
  });

  test('the time limit also ends a launch that waits for a silent host', async () => {
    await net.cut('node2');
    expect((await net.run(commandLine('-H node1,node2 --timeout 1 true'))).status).toBe(124);
    await net.untilClean();
  });

  test('launches in a row give no hang, no wrong status and no leftover', async () => {
    const ended = await net.run([process.execPath, inRepository('dist/scripts/accept/launches.js'), '5']);
    expect(ended).toMatchObject({
      status: 0,
      stderr: '',
      stdout: expect.stringMatching(/^5 launches, 0 with/),
    });
  });
});
