import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { flagOf } from '../../daemon/cli/flag.ts';
import { parseCommandLine, RADIXRUN_FLAGS } from '../../launcher/cli/command-line.ts';
import { UNSUPPORTED } from '../../launcher/cli/flags/unsupported.ts';
import { LaunchError } from '../../launcher/errors.ts';
import { programsOf } from '../../launcher/plan/programs.ts';
import { inRepository } from '../support/files.ts';
import { commandLine, startShell } from '../support/launcher.ts';
import { run } from '../support/processes.ts';

const parse = (line: string, env = {}) => parseCommandLine(line.split(' '), env);
const OPTIONS = RADIXRUN_FLAGS.flatMap((group) => group.options);
const NAMES = OPTIONS.flatMap((option) => option.names);

describe('options', () => {
  test.for([
    [
      '--timeout 1.5 --grace=250ms -rank-timeout 1:00:00',
      { timeoutMs: 1500, graceMs: 250, rankTimeoutMs: 3_600_000 },
    ],
    ['--keepalive-time -1 --keepalive-probes 2', { keepalive: { timeMs: 0, probes: 2 } }],
    [
      '--output TAG-D,merge,dir=a:b:nocopy',
      { tag: 'detailed', mergeStderr: true, outputDir: 'a:b', stdout: 'ignore' },
    ],
    ['--output tag,timestamp=false --output file=x', { tag: 'job', outputFile: 'x' }],
    ['--stdin none', { stdin: 'ignore' }],
    ['--stdin 3', { stdin: 'inherit', stdinTo: 3 }],
    ['--cpus-per-proc 2 --map-by socket', { mapBy: 'socket:pe=2' }],
    ['--success rank:2 --retry-on 1,75', { success: 2, retryOn: [1, 75] }],
    ['--rtos recoverable', { onFailure: 'continue' }],
    ['--runtime-options autorestart,recoverable,max-restarts=7', { onFailure: 'restart', maxRestarts: 7 }],
    ['--mca btl self,tcp --pmixmca a b', { env: { OMPI_MCA_btl: 'self,tcp', PMIX_MCA_a: 'b' } }],
    ['--mca plm_rsh_agent rsh', { sshAgent: 'rsh', env: { OMPI_MCA_plm_rsh_agent: 'rsh' } }],
    ['--prtemca plm_base_verbose 5', { logLevel: 'debug' }],
  ] as const)('%s', ([line, options]) => expect(parse(`${line} true`).options).toMatchObject(options));

  test.for([
    ['plm_ssh_agent rsh', '--ssh-agent rsh'],
    ['plm_ssh_args -q', '--ssh-args -q'],
    ['plm_ssh_num_concurrent 4', '--launch-concurrency 4'],
    ['rml_base_radix 4', '--radix 4'],
    ['prte_keepalive_time 300', '--keepalive-time 300'],
    ['oob_tcp_keepalive_intvl 20', '--keepalive-interval 20'],
    ['prte_keepalive_probes 9', '--keepalive-probes 9'],
    ['prte_if_include ib0,eth0', '--include-interfaces ib0,eth0'],
    ['oob_tcp_if_exclude docker0', '--exclude-interfaces docker0'],
    ['prte_dynamic_ipv4_ports 5000-5099', '--ports 5000-5099'],
    ['ras ^slurm', '--ignore-allocation'],
    ['plm ssh', '--launcher ssh'],
  ])('the MCA parameter %s is %s', ([parameter, plain]) => {
    const [key, value] = parameter.split(' ');
    const { options } = parse(`${plain} true`);
    expect(parse(`--prtemca ${parameter} true`)).toMatchObject({ options, warnings: new Set() });
    expect(parse('true', { [`PRTE_MCA_${key}`]: value }).options).toEqual(options);
  });

  test.for([
    ['rmaps_base_oversubscribe', '1', { oversubscribe: true }],
    ['rmaps_base_mapping_policy', 'node', { mapBy: 'node' }],
    ['rmaps_base_ranking_policy', 'slot', { rankBy: 'slot' }],
    ['hwloc_base_binding_policy', 'core', { bindTo: 'core' }],
  ] as const)("mpirun 4's %s places ranks", ([key, value, options]) => {
    expect(parse(`--mca ${key} ${value} true`).options).toMatchObject(options);
    expect(parse('true', { [`OMPI_MCA_${key}`]: value }).options).toMatchObject(options);
  });

  test('a plain option overrides --prtemca, which overrides the environment', () => {
    const env = {
      PRTE_MCA_routed_radix: '2',
      PRTE_MCA_plm_ssh_agent: 'a',
      PRTE_MCA_prte_keepalive_time: '9',
    };
    const { options } = parse(
      '--radix 4 --prtemca routed_radix 3 --prtemca plm_ssh_agent b --keepalive-probes 1 true',
      env,
    );
    expect(options).toMatchObject({ radix: 4, sshAgent: 'b', keepalive: { timeMs: 9000, probes: 1 } });
  });

  test("the first program's variables go to all, and its directory and count do not", () => {
    const [, second] = programsOf(parse('-x A=1 -x B=1 --wdir /a -n 2 one -n 9 : -x B=2 two').options);
    expect(second).toMatchObject({
      command: ['two'],
      env: { A: '1', B: '2' },
      cwd: undefined,
      ranks: undefined,
    });
  });

  test.for([
    ['--hostfle h true', 'unknown option "--hostfle": did you mean --hostfile?'],
    ['--xterm 0 true', '--xterm is not supported: use --output dir=DIR'],
    ['-n', '-n needs a value'],
    ['--host --tag-output true', '--host needs a value'],
    ['--wdir= true', '--wdir was given an empty value'],
    ['--oversubscribe=no true', 'takes no value'],
    ['--timeout soon true', '--timeout must be a duration'],
    ['--timeout 100d true', 'at most 24 days'],
    ['--radix 1 true', '--radix must be a whole number from 2'],
    ['--on-failure contine true', 'did you mean continue?'],
    ['--output nocopy true', 'would lose all output'],
    ['--output file true', 'needs a path'],
    ['-x =1 true', 'takes NAME, NAME=value or PREFIX*'],
    ['true :', 'needs a program'],
    ['a : --rank-by node b', '--rank-by holds for the whole job'],
  ])('%s is refused', ([line, cause]) => expect(() => parse(line)).toThrow(cause));

  test('no name has two meanings', () => {
    const all = [...NAMES, ...UNSUPPORTED.keys()];
    expect(all.filter((name, index) => all.indexOf(name) !== index)).toEqual([]);
  });

  test('whatever follows the program is its own, word for word', () => {
    const word = fc.oneof(fc.string(), fc.constantFrom(...NAMES.map(flagOf))).filter((text) => text !== ':');
    const property = fc.property(fc.array(word), (args) => {
      expect(parseCommandLine(['-n', '1', 'a', ...args], {}).options.programs).toEqual([
        { ranks: 1, command: ['a', ...args] },
      ]);
    });
    fc.assert(property, { seed: 3 });
  });

  test('any words are either understood or refused in words', () => {
    const word = fc.oneof(
      fc.constantFrom(...NAMES.map(flagOf)),
      fc.constantFrom('1', ':', 'tag', 'a=b', '__proto__', '--', ''),
    );
    const property = fc.property(fc.array(word), (words) => {
      try {
        parseCommandLine(words, {});
      } catch (error) {
        expect(error).toBeInstanceOf(LaunchError);
      }
    });
    fc.assert(property, { seed: 4, numRuns: 3000 });
  });
});

describe('the command', () => {
  test('has a grouped help with every option and examples', async () => {
    const { status, stdout } = await run(commandLine('--help'));
    expect(status).toBe(0);
    for (const title of [...RADIXRUN_FLAGS.map((group) => group.title), 'Examples'])
      expect(stdout).toContain(`\n${title}:\n`);
    for (const { names, help } of OPTIONS) if (help) expect(stdout).toContain(flagOf(names[0]));
  });

  test('gives its version', async () => {
    const { version } = JSON.parse(readFileSync(inRepository('package.json'), 'utf8'));
    expect((await run(commandLine('--version'))).stdout).toBe(`radixrun ${version}\n`);
  });

  test('completes options in bash', async () => {
    const script =
      'source <(radixrun --completion); COMP_WORDS=(radixrun --map); COMP_CWORD=1; _radixrun; echo $COMPREPLY';
    expect((await startShell(script).finished).stdout).toBe('--map-by\n');
  });

  test.for([
    '',
    '--no-such-option true',
    '-n 2',
    '--hostfile /no/such/file true',
    '--keepalive-interval 0 true',
  ])('refuses "%s" with one line and status 125', async (line) => {
    const { status, stdout, stderr } = await run(commandLine(line));
    expect({ status, stdout }).toEqual({ status: 125, stdout: '' });
    expect(stderr).toMatch(/^radixrun: .+\n$/);
  });

  test('warns once of an unknown MCA parameter, and runs the job', async () => {
    const line = commandLine('--allow-run-as-root --prtemca odd 1 --prtemca odd 2 -n 1 echo ran');
    const { stdout, stderr } = await run(line, { env: { PRTE_MCA_odd: '3' } });
    expect(stdout).toBe('ran\n');
    expect(stderr).toMatch(/^radixrun: warning: [^\n]*"odd"[^\n]*\n$/);
  });

  test("shows the daemons' logs for a verbose parameter", async () => {
    const { stdout, stderr } = await run(commandLine('--local-hosts 1 --prtemca plm_base_verbose 5 true'));
    expect(stdout).toBe('');
    expect(stderr).toMatch(/^\[local1\] \{"level"/m);
  });

  test("the docs say what became of each of prterun's options that radixrun lacks", () => {
    const page = readFileSync(inRepository('docs/prterun.md'), 'utf8');
    expect([...UNSUPPORTED.keys()].filter((name) => !page.includes(`\`${flagOf(name)}\``))).toEqual([]);
  });
});
