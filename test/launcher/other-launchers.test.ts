// Command lines and variables that were written for mpirun, prterun and MPICH's mpiexec.
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { splitWords } from '../../launcher/agents/shared/shell-words.ts';
import { parseCommandLine } from '../../launcher/cli/command-line.ts';
import { dryRun } from '../../launcher/plan/dry-run.ts';
import { programsOf } from '../../launcher/plan/programs.ts';
import { readRequest } from '../../launcher/plan/request.ts';
import { radixrun } from '../support/files.ts';
import { commandLine, folderWith, runScript, sortedLines } from '../support/launcher.ts';
import { describeWith, needs, program } from '../support/needs.ts';
import { run } from '../support/processes.ts';

const FILES = { bare: 'a\nb\n', counted: 'a:2\nb:1\n', capped: 'a max_slots=1\nb\n' };

function parse(line: string, env = {}, files = {}, name?: string) {
  const before = process.cwd();
  process.chdir(folderWith({ ...FILES, ...files }));
  onTestFinished(() => process.chdir(before));
  return parseCommandLine(splitWords(line), env, name);
}

function hostsOfRanks(line: string, env = {}, name?: string) {
  const request = readRequest(parse(`${line} true`, env, {}, name).options, env);
  const ranks = dryRun(request, { cores: 3, cpus: [], memoryBytes: 0 }, () => {});
  return ranks.map(({ host }) => host).join('');
}

/** Each with the hosts of the ranks, in order. */
const MPICH_PLACEMENTS = [
  ['-f bare -n 5', 'ababa'],
  ['-f counted -n 7', 'aabaaba'],
  ['-f counted -ppn 1 -n 3', 'aba'],
  ['-hosts a,b -ppn 2 -n 6', 'aabbaa'],
  ['-hosts a:2,b -n 1 true : -n 4', 'aabaa'],
];

describe("mpiexec's options", () => {
  test.for([
    ...MPICH_PLACEMENTS,
    ['-f bare', 'ab'],
    ['-hosts a,b -ppn 2', 'aabb'],
    ['-f capped -n 3', 'abb'],
    ['-f bare -map-by node -n 3', 'aba'],
  ])('%s places ranks on %s', ([line, hosts]) => expect(hostsOfRanks(line)).toBe(hosts));

  test('only a line that was written for mpiexec goes round its hosts again', () => {
    expect(() => hostsOfRanks('--hosts a,b -n 3')).toThrow('not enough slots');
    expect(() => hostsOfRanks('-H a,b -n 3', {}, 'mpirun')).toThrow('not enough slots');
    expect(hostsOfRanks('-H a,b -n 3', {}, 'mpiexec')).toBe('aba');
  });

  test.for([
    ['-l a : b', [['*'], ['*']]],
    [
      '-genvlist A,B a : -envlist C b',
      [
        ['A', 'B'],
        ['A', 'B', 'C'],
      ],
    ],
    ['-envnone a : b', [[], ['*']]],
    ['-genvnone a', [[]]],
    ['-hosts h -ppn 1 a', [[]]],
  ] as const)('%s passes on %j', ([line, names]) => {
    expect(programsOf(parse(line).options).map(({ forwardEnv }) => [...new Set(forwardEnv)])).toEqual(names);
  });

  test('-genv is for all programs and -env for one, in either form', () => {
    const programs = programsOf(parse("-env A 1 -genv B=x=y a : -genv C '' -env B 2 b").options);
    expect(programs.map(({ env }) => env)).toEqual([
      { A: '1', B: 'x=y', C: '' },
      { B: '2', C: '' },
    ]);
  });
});

describeWith([needs.mpich], "MPICH's own mpiexec", () => {
  test('places ranks in the same way', async () => {
    // It forks the ranks of both hosts here, and tells each the name of its host.
    const onLoopback = (text: string) =>
      text.replace(/\b[ab]\b/g, (name) => `127.0.0.${name === 'a' ? 2 : 3}`);
    const rank = '#!/bin/sh\necho $PMI_RANK $MPIR_CVAR_CH3_INTERFACE_HOSTNAME\n';
    const cwd = folderWith({ bare: onLoopback(FILES.bare), counted: onLoopback(FILES.counted), rank }, 0o755);
    for (const [line, hosts] of MPICH_PLACEMENTS) {
      const words = `mpiexec.hydra -launcher fork -localhost 127.0.0.1 ${onLoopback(line)} true`;
      // It dies of SIGPIPE if it passes on the end of its input after rank 0 has exited, so the input stays open.
      const { stdout } = await run(words.replaceAll('true', './rank').split(' '), { cwd, input: null });
      expect(sortedLines(stdout), line).toEqual(
        hosts.split('').map((host, index) => `${index} ${onLoopback(host)}`),
      );
    }
  });
});

test.for([
  ['-bootstrap fork', { launcher: 'local' }],
  ['-bootstrap rsh -iface ib0', { launcher: 'ssh', sshAgent: 'rsh', includeInterfaces: ['ib0'] }],
  [
    '--output tag:raw,file=a:b:pattern:copy=no',
    { tag: 'job', raw: true, outputFile: 'a:b', outputPattern: true, stdout: 'ignore' },
  ],
  ['--output tag=Y:timestamp', { tag: 'job', timestamp: true }],
  ['--output-filename logs/out:nocopy', { outputFile: 'logs/out', stdout: 'ignore' }],
  ['--output-filename 5%:nojobid,nocopy', { outputFile: '5%%.%R', outputPattern: true, stdout: 'ignore' }],
  ['-gpus-per-proc 2 --stream-buffering 1', { gpusPerRank: 2, lineBuffered: true }],
  ['--display allocation,map:parseable', { reportHosts: true }],
  ['--enable-recovery --forward-signals SIGUSR1,usr2 --personality ompi', { onFailure: 'continue' }],
  ["--mca mca_base_env_list 'A=1=2;B'", { env: { A: '1=2' }, forwardEnv: ['B'] }],
  ['--tune tuning', { env: { OMPI_MCA_btl: 'self,tcp', OMPI_MCA_pml: 'ob1', A: 'a b' }, bindTo: 'core' }],
] as const)('%s', ([line, options]) => {
  const tuning =
    '# For this cluster\nbtl = self,tcp\n--mca pml ob1 -x "A=a b"\nhwloc_base_binding_policy=core\n';
  expect(parse(`${line} true`, {}, { tuning }).options).toMatchObject(options);
});

describe('a file of programs', () => {
  const app = `\ufeff# It's for two.\r\n-np 2 -H a ./one 'x #y' //z # no more\r\n\r\n--bind-to core\r\n-n 1 ./two :`;

  test.for(['--app', '-configfile'])('is read by %s, with the options before it', (flag) => {
    expect(programsOf(parse(`-x A=1 ${flag} app`, {}, { app }).options)).toMatchObject([
      { command: ['./one', 'x #y', '//z'], ranks: 2, hosts: ['a'], env: { A: '1' }, bindTo: undefined },
      { command: ['./two'], ranks: 1, env: { A: '1' }, bindTo: 'core' },
    ]);
  });

  test.for([
    ['--app app', 'one\n-n two x', 'app:2: -n must be'],
    ['--app app', 'one "x', 'app:1: "one \\"x" has an unmatched "'],
    ['--app app', '--app app', 'app:1: a file of programs can be named only at the start'],
    ['--app app', '# nothing', 'names no program'],
    ['--app app true', 'one', 'the command line takes none'],
    ['--app none', '', 'cannot read the app file none'],
  ])('%s with %j is refused', ([line, text, cause]) =>
    expect(() => parse(line, {}, { app: text })).toThrow(cause),
  );
});

describe('the environment', () => {
  test.for([
    ['OMPI_MCA_orte_default_hostfile', 'bare', 'aaabbb'],
    ['PRTE_MCA_prte_default_hostfile', 'counted', 'aab'],
    ['OMPI_MCA_orte_default_dash_host', 'a,b:2', 'abb'],
    ['HYDRA_HOST_FILE', 'bare', 'ab'],
    ['I_MPI_HYDRA_HOST_FILE', 'counted', 'aab'],
    ['COBALT_NODEFILE', 'bare', 'ab'],
  ])('names the hosts with %s, unless the command line does', ([name, value, hosts]) => {
    expect(hostsOfRanks('', { [name]: value })).toBe(hosts);
    expect(hostsOfRanks('-H c', { [name]: value })).toBe('c');
    expect(hostsOfRanks('--hostfile bare', { [name]: value })).toBe('aaabbb');
  });

  test.for([
    [{ MPIEXEC_TIMEOUT: '30' }, { timeoutMs: 30_000 }],
    [{ MPIEXEC_PORT_RANGE: '5000:5099' }, { ports: '5000-5099' }],
    [{ I_MPI_PERHOST: '2' }, { ranksPerHost: 2 }],
    [
      { OMPI_MCA_orte_set_default_slots: '4', OMPI_MCA_rmaps_base_n_pernode: '2' },
      { defaultSlots: 4, ranksPerHost: 2 },
    ],
    [
      { OMPI_MCA_hwloc_base_cpu_list: '0-3', OMPI_MCA_rmaps_base_no_schedule_local: '1' },
      { cpuSet: '0-3', mapBy: ':nolocal' },
    ],
    [
      { OMPI_MCA_orte_rankfile: 'r', OMPI_MCA_orte_startup_timeout: '9' },
      { mapBy: 'rankfile:file=r', launchTimeoutMs: 9000 },
    ],
  ])('%j gives %j', ([env, options]) => {
    expect(parse('true', env)).toMatchObject({ options, warnings: new Set() });
  });

  test.for([
    ['MPIEXEC_TIMEOUT', 'soon', 'MPIEXEC_TIMEOUT must be a duration'],
    ['HYDRA_BINDING', 'core:2', 'HYDRA_BINDING is ignored: use --bind-to'],
    ['OMPI_MCA_orte_max_vm_size', '2', 'orte_max_vm_size'],
  ])('gets a warning for %s=%s', ([name, value, warning]) => {
    expect([...parse('true', { [name]: value }).warnings]).toEqual([expect.stringContaining(warning)]);
  });

  test('that Slurm makes for MPI launchers changes no way of starting daemons', () => {
    const env = {
      HYDRA_BOOTSTRAP: 'slurm',
      HYDRA_LAUNCHER_EXTRA_ARGS: '--external-launcher',
      MPIEXEC_TIMEOUT: '-1',
    };
    expect(parse('true', env)).toMatchObject({ options: parse('true').options, warnings: new Set() });
  });
});

describe('the command', () => {
  test("edits the host's variables, marks lines as mpiexec does, and shows its hosts", async () => {
    const options =
      '-n 1 -l --display-allocation -H localhost:2 --prefix /mpi/ --append-env A[,] z --unset-env B*';
    const env = { A: 'y', B1: 'b', LD_LIBRARY_PATH: '' };
    expect(await runScript(options, 'echo ${PATH%%:*} $LD_LIBRARY_PATH $A $B1', { env })).toMatchObject({
      stdout: '[0] /mpi/bin /mpi/lib y,z\n',
      stderr: '1 host to run on\n  localhost slots=2\n',
    });
  });

  test('writes XML, and files by a pattern, and with --quiet no warning', async () => {
    const cwd = folderWith({ 'local1-0.out': 'from an earlier job' });
    const options = '--quiet -x NOT_SET --local-hosts 1 --output xml,file=%h-%r:pattern';
    expect(await runScript(options, String.raw`printf '<a>&\033\nb'`, { cwd })).toMatchObject({
      stdout: '<stdout rank="0">&lt;a&gt;&amp;\ufffd&#010;</stdout>\n<stdout rank="0">b</stdout>\n',
      stderr: '',
    });
    expect(readdirSync(cwd)).toEqual(['local1-0.out']);
    expect(readFileSync(`${cwd}/local1-0.out`, 'utf8')).toBe('<a>&\x1b\nb');
  });

  test('refuses a pattern that it does not know', async () => {
    const { stderr } = await run(commandLine('--output file=%x:pattern true'), { cwd: folderWith({}) });
    expect(stderr).toContain('has %x, and may have only');
  });
});

describeWith([program('cmake', 'cmake'), program('make', 'make')], 'CMake', () => {
  test('finds it under a link named mpiexec, and runs a test with more ranks than cores', async () => {
    const cwd = folderWith({
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.10)
        project(p NONE)
        find_package(MPI)
        math(EXPR ranks "\${MPIEXEC_MAX_NUMPROCS} + 1")
        enable_testing()
        add_test(NAME last COMMAND \${MPIEXEC_EXECUTABLE} \${MPIEXEC_NUMPROC_FLAG} \${ranks} \${MPIEXEC_PREFLAGS} printenv RADIXRUN_RANK)
        set_tests_properties(last PROPERTIES PASS_REGULAR_EXPRESSION \${MPIEXEC_MAX_NUMPROCS})`,
    });
    symlinkSync(radixrun, `${cwd}/mpiexec`);
    const { status, stdout, stderr } = await run(
      ['sh', '-c', 'PATH=$PWD:$PATH; cmake -B b && cd b && ctest --output-on-failure'],
      { cwd },
    );
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toContain('0 tests failed out of 1');
  });
});
