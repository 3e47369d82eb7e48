import { hostname } from 'node:os';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseCommandLine } from '../../launcher/cli/command-line.ts';
import { HostDirectory } from '../../launcher/hosts/identity/directory.ts';
import { locationOf, loginKey } from '../../launcher/hosts/identity/location.ts';
import { ownSpellings } from '../../launcher/hosts/this-machine.ts';
import { hostsOf, readRequest } from '../../launcher/plan/request.ts';
import { LiveHostList } from '../../launcher/recovery/hosts/live-host-list.ts';
import { writeFileSync } from 'node:fs';
import { radixctl } from '../dvm/dvm.ts';
import { radixrun, scratchDir } from '../support/files.ts';
import { commandLine, folderWith, scriptLine, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';

describe('with a name server that is described', () => {
  const ADDRESSES = {
    a: ['198.51.100.1'],
    'a.site': ['198.51.100.1', '2001:db8::1'],
    'a.other': ['198.51.100.9'],
    b: ['198.51.100.2'],
    login: ['198.51.100.1', '198.51.100.2'],
    self: ['127.0.1.1'],
  };
  const locations = new Map(
    Object.entries(ADDRESSES).map(([name, addresses]) => [
      loginKey({ name }),
      locationOf({ addresses, port: undefined, user: undefined }, ownSpellings()),
    ]),
  );

  function read(line: string, file = '', env = {}) {
    const path = `${folderWith({ file })}/file`;
    const { options } = parseCommandLine(`${line} true`.replace('FILE', path).split(' '), env);
    const request = readRequest(options, env, { directory: new HostDirectory(locations) });
    const hosts = hostsOf(request).map(({ name, slots, local }) => `${name}:${slots}${local ? '*' : ''}`);
    return { hosts: hosts.join(' '), warnings: request.resolver.warnings(), request, options, path };
  }

  test.for([
    [`-H localhost,${hostname().toUpperCase()},127.0.0.1,[0:0::1],self`, '', 'localhost:5*'],
    ['-H self', '', 'self:1*'],
    ['-H c,C.,b', '', 'c:2 b:1'],
    ['-H a,a.site:2,198.51.100.1,::ffff:198.51.100.1', '', 'a:5'],
    ['-H a.site,2001:DB8:0::1', '', 'a.site:2'],
    ['-H a -n 1 true : -H a.site', '', 'a:1'],
    ['--hostfile FILE -H a', 'a.site slots=3\nb', 'a.site:3'],
    ['--hostfile FILE -H n1', 'n1.site slots=3\nn2.site', 'n1.site:3'],
    ['--hostfile FILE', 'a:1\nb:1\na.site:1\n^198.51.100.1', 'b:1'],
    ['-H a.site,a.other,b --exclude a', '', 'a.other:1 b:1'],
    [`-H ${hostname()},b --exclude localhost`, '', 'b:1'],
    ['-H ann@198.51.100.1,a,b --exclude a', '', 'b:1'],
    ['-H self,b --nolocal', '', 'b:1'],
    ['-H b,a --rankfile FILE', 'rank 0=a.site\nrank 1=B', 'b:1 a:1'],
  ])('%s takes the names of one machine alike', ([line, file, hosts]) => {
    expect(read(line, file)).toMatchObject({ hosts, warnings: [] });
  });

  test.for([
    ['-H a,a.other', '', 'a:1 a.other:1'],
    ['-H c,c.site', '', 'c:1 c.site:1'],
    ['-H a,login,b', '', 'a:1 login:1 b:1'],
    ['-H localhost,127.0.0.2', '', 'localhost:1* 127.0.0.2:1'],
    [
      '--hostfile FILE',
      'localhost:1\n127.0.0.1:1 port=2222\n[::1]:1 port=2223',
      'localhost:1* 127.0.0.1:1 ::1:1',
    ],
    ['-H ann@198.51.100.1,a', '', '198.51.100.1:1 a:1'],
    ['--launcher local -H a,a.site', '', 'a:1* a.site:1*'],
  ])('%s keeps apart what may differ', ([line, file, hosts]) => expect(read(line, file).hosts).toBe(hosts));

  test("Slurm's nodes keep their names and stay apart, and are picked by any name", () => {
    const env = { SLURM_JOB_ID: '1', SLURM_NODELIST: 'a,a.site,b', SLURM_TASKS_PER_NODE: '2(x3)' };
    expect(read('--exclude a', '', env).hosts).toBe('a.site:2 b:2');
    expect(read('-H 198.51.100.2', '', env).hosts).toBe('b:2');
  });

  test.for([
    ['-H a,b --exclude c,b[1-2]', '', ['--exclude excludes "c", "b[1-2]", which match none of the hosts']],
    ['-H a,b --exclude a.other', '', ['"a.other"']],
    ['-H n1.x,n1.y --exclude n1', '', ['"n1"']],
    ['--hostfile FILE', 'a\n^ndoe2', ['excludes "ndoe2", which matches none']],
    ['-H n1,a --exclude n[1-9]', '', []],
    ['--hostfile FILE -H a --exclude b', 'a\nb', []],
  ] as const)('%s warns only of an exclusion that matches nothing', ([line, file, warnings]) => {
    expect(read(line, file).warnings).toEqual(warnings.map((part) => expect.stringContaining(part)));
  });

  test('a host keeps its name when its line in the hostfile changes while the job runs', () => {
    const { request, options, path } = read('--hostfile FILE', 'a\na.site\n');
    const listing = new LiveHostList(options, request, () => {});
    writeFileSync(path, 'a.site\nb\n');
    expect(listing.read().map(({ name }) => name)).toEqual(['a', 'b']);
  });
});

describeWith([needs.sshd], 'on real hosts', () => {
  const net = useTestnet(2);
  const config = `${net.dir}/aliases`;

  beforeAll(async () => {
    const hosts = [`${net.address('node0')} head.site`, `${net.address('node1')} node1.site`, '127.0.0.1 vm'];
    await net.shell('node0', `printf '%s\\n' ${hosts.map((line) => `'${line}'`).join(' ')} >> /etc/hosts`);
    // ssh takes `vm` elsewhere than the name server does.
    const aliases = `Host one\n HostName ${net.address('node1')}\nHost vm\n HostName node2\nHost *\nInclude /etc/ssh/ssh_config\n`;
    writeFileSync(config, aliases);
  });

  test('each machine is one host, by whichever names, addresses and ssh aliases it is called', async () => {
    const names = [
      'localhost',
      'node1.site',
      'head.site',
      'vm',
      'one',
      'node0',
      net.address('node1'),
      'node2',
    ];
    const script = 'echo $(hostname) $RADIXRUN_HOST $LOCAL_RANK/$LOCAL_WORLD_SIZE ${SSH_CONNECTION:+ssh}';
    const { stdout, stderr } = await net.run(
      scriptLine(`--ssh-args -F${config} --host ${names.join()}`, script),
    );
    expect(sortedLines(stdout), stderr).toEqual([
      ...[0, 1, 2].map((rank) => `node0 localhost ${rank}/3`),
      ...[0, 1, 2].map((rank) => `node1 node1.site ${rank}/3 ssh`),
      ...[0, 1].map((rank) => `node2 vm ${rank}/2 ssh`),
    ]);
  });

  test('an exclusion takes a host out by another name, and a misspelt one gets a warning', async () => {
    const env = { OMPI_MCA_orte_default_hostfile: `${folderWith({ h: 'node1:1\nnode2:1\n^ndoe2\n' })}/h` };
    const { stdout, stderr } = await net.run(commandLine('--exclude node1.site,nod3', 'hostname'), { env });
    expect(stdout).toBe('node2\n');
    expect(stderr).toMatch(
      /^radixrun: warning: the hostfile \S+ excludes "ndoe2".*\nradixrun: warning: --exclude excludes "nod3",.*\n$/,
    );
  });

  test("a DVM's commands find its hosts by other names", async () => {
    const script = `set -e; radixctl() { ${process.execPath} ${radixctl} "$@" --dvm dvm; }
      trap 'radixctl stop > /dev/null' EXIT
      radixctl start --host localhost,node1,head.site | cut -d';' -f1
      radixctl grow node1.site
      ${radixrun} --dvm dvm --host node0 sh -c 'echo $RADIXRUN_HOST'
      radixctl shrink ${net.address('node1')}`;
    const cwd = scratchDir();
    const { stdout, stderr } = await net.run(['sh', '-c', script], { cwd, env: { XDG_STATE_HOME: cwd } });
    expect(stdout, stderr).toBe('DVM ready: 3 slots on 2 hosts\nlocalhost\nlocalhost\nRemoved node1\n');
    expect(stderr).toContain('those hosts are up already');
  });
});
