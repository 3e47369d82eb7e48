import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { inRepository, radixrun, scratchDir } from '../support/files.ts';
import { DAEMON_PID } from '../support/launcher.ts';
import { describeWith, needs, program } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

describeWith([needs.sshd, program('tcsh', 'tcsh')], 'reaching hosts', () => {
  const net = useTestnet(3);
  const launch = (...args: string[]) => net.run([radixrun, ...args]);
  const hostnameOn = (host: string, ...options: string[]) =>
    launch(...options, '--host', `${host}:1`, 'hostname');
  const ranOn = (host: string) => ({ status: 0, stdout: `${host}\n`, stderr: '' });

  /** Changes a host for this test only. */
  async function change(host: string, script: string, undo: string) {
    await net.shell(host, script);
    onTestFinished(() => net.shell(host, undo).then(() => {}));
  }

  function cover(host: string, path: string, contents: string) {
    const file = `${scratchDir()}/cover`;
    writeFileSync(file, contents, { mode: 0o755 });
    return change(host, `mount -n --bind ${file} ${path}`, `umount -nl ${path}`);
  }

  /** A second sshd on port 2222, whose settings come before the usual ones. Gives the options that lead to it. */
  async function sshdWith(host: string, ...settings: string[]) {
    const file = `${scratchDir()}/sshd_config`;
    const usual = readFileSync(`${net.dir}/sshd_config`, 'utf8').replace(/^MaxStartups.*/m, '');
    writeFileSync(file, ['Port 2222', `PidFile ${file}.pid`, ...settings, usual].join('\n'));
    const startSshd = `"$(command -v sshd)" -f ${file} -E ${file}.log; until [ -s ${file}.pid ]; do sleep 0.01; done`;
    await change(host, startSshd, `kill $(cat ${file}.pid)`);
    return { options: ['--ssh-args', '-p 2222'], log: () => readFileSync(`${file}.log`, 'utf8') };
  }

  test('banners and chatty rc files reach neither output stream', async () => {
    const banner = `${scratchDir()}/banner`;
    writeFileSync(banner, 'Authorised use only');
    const { options } = await sshdWith('node1', `Banner ${banner}`);
    const rc = String.raw`echo hello; printf oops >&2; printf "\377no newline"`;
    await change('node1', `echo '${rc}' >~/.bashrc`, 'rm ~/.bashrc');
    expect((await net.run(['ssh', '-p', '2222', 'node1', 'true'])).stderr).toBe('Authorised use onlyoops');
    expect(await hostnameOn('node1', ...options)).toMatchObject(ranOn('node1'));
  });

  test("all ranks get an address of the launcher's machine that other hosts can reach", async () => {
    const ended = await launch('--host', 'node0,node1', 'sh', '-c', 'echo $MASTER_ADDR');
    expect(ended).toMatchObject({ status: 0, stdout: `${net.address('node0')}\n`.repeat(2) });
  });

  test("a rank has the limit on open files that its host's login sets", async () => {
    await change('node1', 'echo ulimit -Sn 700 >~/.bashrc', 'rm ~/.bashrc');
    expect((await launch('--host', 'node1:1', 'sh', '-c', 'ulimit -Sn')).stdout).toBe('700\n');
  });

  test('a daemon runs under a ulimit -v of 1 GB, and a lower one is named', async () => {
    await change('node1', 'echo ulimit -c 0 -v 1000000 >~/.bashrc', 'rm ~/.bashrc');
    const script = `ulimit -v; env | grep ARENA; awk '/VmPeak/ { print ($2 < 800000) }' /proc/${DAEMON_PID}/status`;
    const ended = await launch('--host', 'node1:1', 'sh', '-c', script);
    expect(ended).toMatchObject({ status: 0, stdout: '1000000\n1\n', stderr: '' });
    await net.shell('node1', 'echo ulimit -c 0 -v 200000 >~/.bashrc');
    expect(await hostnameOn('node1')).toMatchObject({
      status: 125,
      stderr: expect.stringContaining('Node needs a ulimit -v of 800000 or more there'),
    });
  });

  test('a host needs no Perl', async () => {
    await cover('node1', '/usr/bin/perl', '#!/bin/sh\nexit 1\n');
    const ended = await launch(
      '--host',
      'node1:1',
      'sh',
      '-c',
      'cat /proc/$PPID/cmdline >/dev/stdout; exit 3',
    );
    expect(ended).toMatchObject({ status: 3, stdout: 'sh\0' });
  });

  test('the login shell may be tcsh', async () => {
    await cover(
      'node1',
      '/etc/passwd',
      readFileSync(`${net.dir}/passwd`, 'utf8').replace(/^(root:.*:).*/m, '$1/usr/bin/tcsh'),
    );
    expect((await net.run(['ssh', 'node1', 'echo $version'])).stdout).toContain('tcsh');
    expect(await hostnameOn('node1')).toMatchObject(ranOn('node1'));
  });

  test('PATH may be bare, and NODE_OPTIONS reaches the ranks but not the daemon', async () => {
    await change(
      'node1',
      `echo 'export PATH=/nowhere NODE_OPTIONS="-r /missing"' >~/.bashrc`,
      'rm ~/.bashrc',
    );
    const ended = await launch('--host', 'node1:1', '/bin/sh', '-c', 'echo "$NODE_OPTIONS"');
    expect(ended).toMatchObject({ status: 0, stdout: '-r /missing\n', stderr: '' });
  });

  test('a host need not have radixrun', async () => {
    const built = inRepository('dist');
    await change('node1', `mount -n -t tmpfs tmpfs ${built}`, `umount -nl ${built}`);
    expect(await hostnameOn('node1')).toMatchObject(ranOn('node1'));
  });

  test('the home may be read-only or full', async () => {
    await change('node1', 'mount -n -t tmpfs -o ro tmpfs ~', 'umount -nl ~');
    await change(
      'node2',
      'mount -n -t tmpfs -o size=4k tmpfs ~; head -c 4096 /dev/zero >~/all',
      'umount -nl ~',
    );
    expect(await hostnameOn('node1')).toMatchObject(ranOn('node1'));
    expect(await hostnameOn('node2')).toMatchObject(ranOn('node2'));
    await net.untilClean();
  });

  test('aliases work, also if they ask for a terminal, and many get past one strict sshd', async () => {
    // Aliases for one port would be one host, with one login.
    const ports = Array.from({ length: 10 }, (_, index) => `Port ${2231 + index}`);
    const { log } = await sshdWith('node1', 'MaxStartups 2', 'AddressFamily inet', ...ports);
    const config = `${scratchDir()}/config`;
    const aliases = ports.map((port, index) => `Host alias${index + 1}\n${port}\n`).join('');
    writeFileSync(
      config,
      `${aliases}Host *\nHostName node1\nRequestTTY force\nInclude /etc/ssh/ssh_config\n`,
    );
    const ended = await launch('--ssh-args', `-F ${config}`, '--host', 'alias[1-10]:1', 'hostname');
    expect(ended).toMatchObject({ status: 0, stdout: 'node1\n'.repeat(10), stderr: '' });
    expect(log()).toContain('MaxStartups');
  });

  test('a dead end with one address everywhere, and a network that drops all, are passed over', async () => {
    const link = (name: string, address: string) =>
      `ip link add ${name} type veth peer name ${name}p; ip link set ${name}p up; ip link set ${name} up; ip address add ${address} dev ${name}`;
    for (const host of ['node0', ...net.hosts]) {
      await change(host, link('docker0', '172.17.0.1/16'), 'ip link delete docker0');
      await change(
        host,
        link('admin0', `10.5.0.${net.address(host).split('.')[3]}/24`),
        'ip link delete admin0',
      );
    }
    // As behind a jump host, ssh gives no hint of the way back.
    for (const host of net.hosts) await change(host, 'echo unset SSH_CONNECTION >~/.bashrc', 'rm ~/.bashrc');
    const ended = await launch('--radix', '2', '--host', 'node[1-3]:1', 'sh', '-c', 'echo $MASTER_ADDR');
    expect(ended).toMatchObject({ status: 0, stdout: `${net.address('node1')}\n`.repeat(3), stderr: '' });

    const failed = await hostnameOn(
      'node1',
      '--transport=tcp',
      '--include-interfaces=admin0',
      '--launch-timeout=4',
    );
    expect(failed).toMatchObject({
      status: 125,
      stderr: expect.stringMatching(/node1[^]*--include-interfaces/),
    });
    await net.untilClean();
  });

  test('local and remote daemons are neighbours in the tree, behind a firewall with a few open ports', async () => {
    const rules =
      'add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule inet wall in iifname eth0 tcp flags == syn tcp dport != { 22, 5000-5001 } drop';
    for (const host of ['node0', 'node1', 'node2'])
      await change(host, `nft '${rules}'`, 'nft delete table inet wall');
    // The third is the child of the first.
    for (const hosts of ['node0:1,node1:1,node2:1', 'node1:1,node2:1,node0:1']) {
      const ended = await launch('--ports', '5000-5001', '--radix', '2', '--host', hosts, 'hostname');
      expect([ended.status, ended.stdout.split('\n').sort()]).toEqual([0, ['', 'node0', 'node1', 'node2']]);
    }
  });

  test('a host that never answers fails at the launch timeout, and nothing is left', async () => {
    await net.cut('node2');
    const { status, stderr } = await launch('--launch-timeout', '3', '--host', 'node1:1,node2:1', 'hostname');
    expect(status).toBe(125);
    expect(stderr).toMatch(/node2: it did not answer within 3 s[^]*ssh node2 true/);
    await net.untilClean();
  });

  test('an ssh that hangs does not outlive a killed launcher', async () => {
    await net.cut('node2');
    const launcher = net.start([radixrun, '--host', 'node2:1,node1:1', 'hostname']);
    await until(async () => (await net.pids('node1')).length > 0);
    launcher.kill();
    await net.untilClean(['node0']);
  });

  test('a job outlives its ssh connections', async () => {
    const launcher = net.start([radixrun, '--host', 'node1:1', 'sh', '-c', 'echo ready; cat'], {
      input: null,
    });
    await launcher.printed(/ready/);
    const sshs = async () =>
      (await net.leftovers(['node0'])).flatMap((line) => line.match(/^node0: (\d+) ssh /)?.[1] ?? []);
    const [pid] = await sshs();
    process.kill(Number(pid), 'SIGKILL');
    await until(async () => (await sshs()).length === 0);
    launcher.child.stdin!.end('still here\n');
    expect(await launcher.finished).toMatchObject({ status: 0, stdout: 'ready\nstill here\n', stderr: '' });
    await net.untilClean();
  });

  test.for([
    ['-p 2', /\| ssh: connect to host node1 port 2: Connection refused\n.*sshd runs.*ssh -p 2 node1 true/],
    ['-l stranger', /\| stranger@node1: Permission denied \(publickey\)\.\n.*ssh-copy-id/],
    ['-q -l stranger', /Permission denied/],
    ['-o LogLevel=QUIET -p 2', /Connection refused/],
    ['-o GlobalKnownHostsFile=none', /\| Host key verification failed\.\n.*accept its key/],
  ] as const)("with %s, ssh's words are shown with what to try", async ([args, words]) => {
    const { status, stderr } = await hostnameOn('node1', '--ssh-args', args);
    expect(status).toBe(125);
    expect(stderr).toContain('cannot start a daemon on node1');
    expect(stderr).toMatch(words);
  });

  test('Node is looked for at --remote-node, at the own path, then on PATH', async () => {
    const folder = scratchDir();
    const [onPath, named] = [`${folder}/bin/node`, `${folder}/it's $a "node"!/node`];
    for (const copy of [onPath, named]) {
      mkdirSync(dirname(copy));
      copyFileSync(process.execPath, copy);
    }
    // Some builds of Node, such as conda-forge's, load their libraries from ../lib.
    symlinkSync(join(process.execPath, '../../lib'), `${folder}/lib`);
    await change('node1', `echo 'PATH=${folder}/bin:$PATH' >~/.bashrc`, 'rm ~/.bashrc');
    const used = async (...options: string[]) =>
      (
        await launch(...options, '--host', 'node1:1', 'sh', '-c', `readlink /proc/${DAEMON_PID}/exe`)
      ).stdout.trimEnd();
    expect(await used('--remote-node', named)).toBe(named);
    expect(await used('--remote-node', '/missing')).toBe(process.execPath);
    await cover('node1', process.execPath, '#!/bin/sh\necho v20.18.3\n');
    expect(await used()).toBe(onPath);
  });

  test('a host with no Node, or an old one, is told what to install', async () => {
    await change('node1', 'echo PATH=/nowhere >~/.bashrc', 'rm ~/.bashrc');
    await cover('node1', process.execPath, '#!/bin/sh\necho v18.20.4\n');
    const old = await hostnameOn('node1');
    expect(old).toMatchObject({
      status: 125,
      stderr: expect.stringMatching(/node1[^]*v18\.20\.4[^]*Install Node\.js 20\.19/),
    });
    await change('node1', `mount -n --bind /dev/null ${process.execPath}`, `umount -n ${process.execPath}`);
    expect(await hostnameOn('node1')).toMatchObject({
      status: 125,
      stderr: expect.stringContaining('Install Node.js 20.19'),
    });
  });
});
