// Neither PBS nor LSF can be installed here. Their remote shells are stood in for by scripts that do what their manuals say.
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { nodeList } from '../../daemon/jobs/slurm.ts';
import { parseShares } from '../../launcher/agents/schedulers/slurm-gres.ts';
import { parseCommandLine } from '../../launcher/cli/command-line.ts';
import { parseHostList } from '../../launcher/hosts/names.ts';
import { hostsOf, readRequest } from '../../launcher/plan/request.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { DAEMON_PID, folderWith, scriptLine, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { run } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';

describe('an allocation', () => {
  function planOf(line: string, variables: Record<string, string>, file = '') {
    const path = `${folderWith({ file })}/file`;
    const env = Object.fromEntries(
      Object.entries(variables).map(([name, value]) => [name, value.replace('FILE', path)]),
    );
    const request = readRequest(parseCommandLine(`${line} true`.trim().split(' '), env).options, env);
    return [
      request.resolver.agent.name,
      ...hostsOf(request).map(({ name, slots }) => `${name}:${slots}`),
    ].join(' ');
  }

  test.for([
    [{ PBS_NODEFILE: 'FILE' }, 'a\nb\na\n', 'pbs a:2 b:1'],
    [{ PBS_NODEFILE: 'FILE' }, '\ufeffa\r\na\r\n\r\nb', 'pbs a:2 b:1'],
    [{ PBS_NODEFILE: 'FILE', NCPUS: '8' }, 'a\n', 'pbs a:8'],
    [{ PBS_NODEFILE: 'FILE', NCPUS: '8' }, 'a\nb\n', 'pbs a:1 b:1'],
    [{ LSB_MCPU_HOSTS: 'a 2 b 4 ', LSB_HOSTS: 'c' }, '', 'lsf a:2 b:4'],
    [{ LSB_DJOB_HOSTFILE: 'FILE' }, 'a\nb\nb\n', 'lsf a:1 b:2'],
    [{ LSB_HOSTS: 'a a b' }, '', 'lsf a:2 b:1'],
    [
      { PE_HOSTFILE: 'FILE' },
      'a 2 long@a UNDEFINED\nb 1 long@b 0,0:0,1\na 1 short@a <NULL>\n',
      'sge a:3 b:1',
    ],
    [
      { PBS_NODEFILE: 'FILE', SLURM_JOB_ID: '1', SLURM_NODELIST: 's', SLURM_TASKS_PER_NODE: '2' },
      'a',
      'slurm s:2',
    ],
  ] as const)('%j with %j gives %s', ([env, file, plan]) => expect(planOf('', env, file)).toBe(plan));

  test.for([
    ['--launcher ssh', 'ssh a:2 b:1'],
    ['--exclude a', 'pbs b:1'],
    ['-H a,other:3', 'pbs a:1 other:3'],
    ['--mca plm ^tm', 'ssh a:2 b:1'],
    ['--mca ras ^tm -H a', 'ssh a:1'],
    ['--local-hosts 1', 'local local1:1'],
  ])('of PBS with %s gives %s', ([line, plan]) =>
    expect(planOf(line, { PBS_NODEFILE: 'FILE' }, 'a\na\nb\n')).toBe(plan),
  );

  test.for([
    [{ PBS_NODEFILE: '/no/such/file' }, '', 'the PBS allocation: cannot read the node file /no/such/file'],
    [{ PBS_NODEFILE: 'FILE' }, '\n', 'it lists no hosts (see --ignore-allocation)'],
    [{ LSB_MCPU_HOSTS: 'a 2 b' }, '', 'the slot count of b in LSB_MCPU_HOSTS'],
    [{ PE_HOSTFILE: 'FILE' }, 'a 1 q\nb\n', 'file:2: the slot count'],
  ] as const)('%j with %j is refused, unless the job names its hosts', ([env, file, cause]) => {
    expect(() => planOf('', env, file)).toThrow(cause);
    expect(planOf('-H own', env, file)).toMatch(/ own:1$/);
  });
});

test("a Slurm job's generic resources are read for each node, and from its own line of an array", () => {
  const nodes = (list: string, gres: string) => `   Nodes=${list} CPU_IDs=0-1,4 Mem=1 GRES=${gres}`;
  const own = nodes('n[1-2]', 'gpu:a100:2(IDX:0,3),mps(CNT:50)') + nodes('m', '');
  const text = `JobId=71 NumNodes=1${nodes('n1', 'gpu:9(IDX:0-8)')}\nJobId=7 NumNodes=3${own} MinCPUsNode=1\n`;
  expect(Object.fromEntries(parseShares(text, '7'))).toEqual({
    n1: 'gpu:a100:2,mps:50',
    n2: 'gpu:a100:2,mps:50',
    m: 'none',
  });
});

test.for(['n[08-11],m,n3', 'r1n[9-10],r2n1', 'b2,b1,a', 'n[1-9999]'])(
  "Slurm's list %s is written as it is read",
  (list) => {
    expect(nodeList(parseHostList(list).map(({ name }) => name))).toBe(list);
  },
);

// The Slurm that the tests run is older than 23.11, and ignores the request.
test.for([
  ['', 'external=1'],
  ['--on-failure continue', 'external='],
  ['--on-failure continue --host a', 'external=1'],
])(
  'with "%s", srun is asked for an external launcher\'s step only if no daemon must outlive a node',
  async ([options, asked]) => {
    const bin = folderWith(
      { srun: '#!/bin/sh\necho "external=$SLURM_EXTERNAL_LAUNCHER $*"; exit 1\n' },
      0o755,
    );
    const env = {
      PATH: `${bin}:${process.env.PATH}`,
      SLURM_JOB_ID: '1',
      SLURM_NODELIST: 'a,b',
      SLURM_TASKS_PER_NODE: '1(x2)',
      PRTE_MCA_plm_slurm_args: '--external-launcher',
    };
    const { stderr } = await run(scriptLine(`--include-interfaces lo ${options}`, 'true'), { env });
    expect(stderr).toContain(`| ${asked} --job-name`);
    expect(stderr).not.toContain('--external-launcher');
  },
);

describeWith([needs.sshd], 'on the hosts of an allocation', () => {
  const net = useTestnet(3);
  const ON = `${inRepository('test/testnet')} on`;

  /** A task of PBS has no input, and writes to the job's files. No shell reads its command. */
  const pbsTask = (way: string) => `exec ${ON} "$host" env WAY=${way} "$@" </dev/null >>"$JOB_OUTPUT" 2>&1`;
  const SHELLS = {
    pbs_tmrsh: `host=$1; shift; grep -qx "$host" "$PBS_NODEFILE" || exit 255; host=\${host%%.*}; ${pbsTask('pbs_tmrsh')}`,
    pbsdsh: `[ "$1 $3" = '-n --' ] || exit 2; host=$(sed -n "$(($2 + 1))s/[.].*//p" "$PBS_NODEFILE"); shift 3; ${pbsTask('pbsdsh')}`,
    blaunch: `[ "$1" = -n ] || exit 2; host=$2; shift 2; exec ${ON} "$host" env WAY=blaunch sh -c "$*" </dev/null`,
  };

  async function runWith(shells: Record<string, string>, options: string, variables = {}, first = '') {
    const scripts = Object.entries(shells).map(([name, script]) => [name, `#!/bin/sh\n${script}\n`]);
    const bin = folderWith(Object.fromEntries(scripts), 0o755);
    const files = folderWith({ nodes: 'node0\nnode1.site\nnode1.site\nnode2.site\n', output: '' });
    const submitted = scratchDir();
    const env = {
      JOB_OUTPUT: `${files}/output`,
      ...('blaunch' in shells
        ? { LSB_MCPU_HOSTS: 'node0 1 node1 2 node2 1', LS_SUBCWD: submitted }
        : { PBS_NODEFILE: `${files}/nodes`, PBS_O_WORKDIR: submitted }),
      ...variables,
    };
    const line = scriptLine(options, first + 'echo $(hostname) ${WAY:-${SSH_CONNECTION:+ssh}}');
    const { stdout, ...ended } = await net.run(['env', `PATH=${bin}:${process.env.PATH}`, ...line], { env });
    expect(readdirSync(submitted)).toEqual([]);
    return { ...ended, lines: sortedLines(stdout), jobOutput: readFileSync(env.JOB_OUTPUT, 'utf8') };
  }

  test.for(Object.entries(SHELLS))('daemons start by %s', async ([name, script]) => {
    expect(await runWith({ [name]: script }, '')).toMatchObject({
      status: 0,
      stderr: '',
      jobOutput: '',
      lines: ['node0', `node1 ${name}`, `node1 ${name}`, `node2 ${name}`],
    });
    await net.untilClean();
  });

  test("a job that names its hosts gets those, and by ssh the ones that are not the allocation's", async () => {
    const { lines } = await runWith({ pbs_tmrsh: SHELLS.pbs_tmrsh }, '--host node1,node3');
    expect(lines).toEqual(['node1 pbs_tmrsh', 'node3 ssh']);
  });

  test('a host that has run a task is asked again if it refuses the next', async () => {
    const refusing = `echo >> "$0.calls"; [ $(wc -l < "$0.calls") != 2 ] || exit 1; ${SHELLS.blaunch}`;
    const crash = `[ $RADIXRUN_ATTEMPT != 1 ] || { kill -9 ${DAEMON_PID}; sleep 1000; };`;
    const { lines } = await runWith({ blaunch: refusing }, '--host node1 --on-failure restart', {}, crash);
    expect(lines).toEqual(['node1 blaunch']);
  });

  test('hosts that share no directory with the launcher are reached by ssh', async () => {
    const { lines } = await runWith({ blaunch: SHELLS.blaunch }, '--host node1', {
      LS_SUBCWD: `${net.dir}/tmp`,
    });
    expect(lines).toEqual(['node1 ssh']);
  });

  test('if ssh fails too, the error has both causes', async () => {
    const { status, stderr } = await runWith({ pbs_tmrsh: 'echo "tm_init: no MoM" >&2; exit 255' }, '-n 2');
    expect(status).toBe(125);
    expect(stderr).toMatch(
      /node1\.site: ssh exited.*tm_init: no MoM.*pbs_tmrsh exited with status 255.*Could not resolve/s,
    );
  });
});
