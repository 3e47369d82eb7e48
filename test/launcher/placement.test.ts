import { readFileSync } from 'node:fs';
import { availableParallelism, hostname } from 'node:os';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseCommandLine } from '../../launcher/cli/command-line.ts';
import { LaunchError } from '../../launcher/errors.ts';
import { dryRun } from '../../launcher/plan/dry-run.ts';
import { hostsOf, readRequest } from '../../launcher/plan/request.ts';
import { inRepository } from '../support/files.ts';
import { commandLine, folderWith, runScript, sortedLines } from '../support/launcher.ts';
import { run } from '../support/processes.ts';

const CASES = JSON.parse(readFileSync(inRepository('test/cases/placement.json'), 'utf8'));

/** Two sockets of two NUMA nodes of two cores. As on Linux, core c has the threads c and c + 8. */
const MACHINE = {
  cores: 8,
  cpus: Array.from({ length: 16 }, (_, id) => ({
    id,
    core: id % 8,
    numa: (id % 8) >> 1,
    socket: (id % 8) >> 2,
    l2cache: (id % 8) >> 1,
    l3cache: (id % 8) >> 2,
  })),
};

function requestOf(args: string | string[], files = {}, env = {}) {
  const before = process.cwd();
  process.chdir(folderWith(files));
  onTestFinished(() => process.chdir(before));
  return readRequest(
    parseCommandLine(typeof args === 'string' ? `${args} true`.split(' ') : args, env).options,
    env,
  );
}

const mapOf = (...given: Parameters<typeof requestOf>) => dryRun(requestOf(...given), MACHINE, () => {});
const hostsOfRanks = (...given: Parameters<typeof requestOf>) =>
  mapOf(...given)
    .map(({ host }) => host)
    .join(' ');

describe("prterun's recorded placements", () => {
  test.for(CASES)('$name', ({ args, files, expect: { hosts } }) => {
    if (hosts) expect(hostsOfRanks(args, files)).toBe(hosts.join(' '));
    else expect(() => mapOf(args, files)).toThrow(LaunchError);
  });
});

describe('hosts', () => {
  const slurm = { SLURM_JOB_ID: '7', SLURM_JOB_NODELIST: 'n[1-2],m', SLURM_TASKS_PER_NODE: '2(x2),1' };

  test.for([
    ['-H n[08-10,3]', 'n08 n09 n10 n3'],
    ['-H r[1-2]n[1-2]:2 -N 1', 'r1n1 r1n2 r2n1 r2n2'],
    ['-H n[1-5] --exclude n[2-3] --exclude n5', 'n1 n4'],
    ['-H [fd00::1]:2,fd00::2,me@[fd00::3]', 'fd00::1 fd00::1 fd00::2 fd00::3'],
    ['-H localhost,a --map-by :NOLOCAL', 'a'],
    ['-H a:2,b:2 -N 1 --map-by socket', 'a b'],
    ['-H a:2,b:2 --pernode', 'a b'],
    ['-H a:2,b:2 -n4 --bynode', 'a b a b'],
    ['--local-hosts 2:2', 'local1 local1 local2 local2'],
    ['--local-hosts 3 -H local3', 'local3'],
    ['--hostfile cores -n 10', 'a a a a a a a a b b'],
    ['--hostfile cores -n 3 --map-by slot:PE=4', 'a a b'],
    ['--hostfile twice', 'a a a b'],
    ['--hostfile twice -H a', 'a a a'],
    ['--map-by seq:file=twice', 'a b a'],
    ['--hostfile cores --default-slots 2', 'a a b b'],
    ['-H a:4,b:4 -n 4 --map-by core:SPAN', 'a a b b'],
    ['-H a:4,b:4 -n 1 true : --map-by node -n 4', 'a a b a b'],
    ['--hostfile cores -n 2 --map-by :PE=3 true : --map-by core -n 3', 'a a a a b'],
    ['--hostfile cores -n 4 --bind-to core true : --map-by :PE=2 -n 3', 'a a a a a a b'],
    ['--hostfile cores --cpu-set 1,4-5', 'a a a b b b'],
  ])('%s', ([args, hosts]) => {
    expect(hostsOfRanks(args, { cores: 'a\nb\n', twice: 'a slots=1\nb slots=1\na slots=2\n' })).toBe(hosts);
  });

  test('with none given, the job has a slot for each core of this machine', () => {
    expect(hostsOfRanks(['true'])).toBe(Array(8).fill(hostname()).join(' '));
  });

  test('only this machine, with no other user or port, goes without ssh', () => {
    const file = `localhost\n${hostname()}\n127.0.0.1 port=22\nsomeone-else@::1\nelsewhere\n`;
    const hosts = hostsOf(requestOf('--hostfile file', { file }));
    expect(hosts.map(({ local }) => local)).toEqual([true, false, false, false]);
  });

  test('a Slurm allocation gives hosts and slots, which a list picks from', () => {
    expect(hostsOfRanks(['true'], {}, slurm)).toBe('n1 n1 n2 n2 m');
    expect(hostsOfRanks('-H m,n2', {}, slurm)).toBe('m n2 n2');
    expect(requestOf(['true'], {}, slurm).resolver.agent.name).toBe('slurm');
    expect(() => mapOf('-H other', {}, slurm)).toThrow(/other is not among the Slurm allocation/);
  });

  test("inside a step on fewer nodes, the allocation's CPUs are the slots", () => {
    const step = { ...slurm, SLURM_TASKS_PER_NODE: '1', SLURM_JOB_CPUS_PER_NODE: '1(x2),2' };
    expect(hostsOfRanks(['true'], {}, step)).toBe('n1 n2 m m');
  });

  test('ras and plm without slurm use --host and ssh inside an allocation', () => {
    const args = '--prtemca ras ^slurm --prtemca plm ^slurm -H other';
    expect(hostsOfRanks(args, {}, slurm)).toBe('other');
    expect(requestOf(args, {}, slurm).resolver.agent.name).toBe('ssh');
  });

  test.for([
    ['-H a --exclude a', 'no host is left'],
    ['-H a,b --map-by seq -n 3', 'only 2'],
    ['-H a -n 0', 'from 1'],
    ['-H -oProxyCommand=x', 'not a host name'],
    ['-H me@a,you@a', 'users me and you'],
    ['-H n[1-999999999]', 'at most'],
    ['-H a -N 1 --map-by ppr:1:node', 'use one'],
    ['--map-by rankfile', 'file=PATH'],
    ['--map-by slot:PE', 'needs a value'],
    ['--launcher pbs', 'needs an allocation: run inside a PBS job'],
    ['-H a,b true : --map-by seq', 'hold for the whole job'],
    ['-H localhost --cpu-set 8', 'no core 8'],
    ['-H a --map-by pe-list=3,1:ordered', 'rising order'],
    ['--launcher slurm', 'needs an allocation'],
  ])('%s is refused', ([args, cause]) => expect(() => mapOf(args)).toThrow(cause));
});

describe('binding on a described machine', () => {
  const coresOf = (args: string, files = {}) =>
    mapOf(`-H localhost:16 ${args}`, files)
      .map(({ cpus }) => cpus?.filter((cpu) => cpu < 8).join('') ?? '-')
      .join(' ');

  // What prterun 3.0.14 answers for the same machine, given to it as an hwloc topology.
  test.for([
    ['-n 6 --map-by socket', '0123 0123 0123 4567 4567 4567'],
    ['-n 6 --map-by socket --bind-to core', '0 1 2 4 5 6'],
    ['-n 6 --map-by socket --bind-to core --rank-by slot', '0 4 1 5 2 6'],
    ['-n 5 --map-by numa --bind-to core', '0 1 2 4 6'],
    ['-n 3 --map-by slot:PE=2', '01 23 45'],
    ['-n 2 --map-by slot:PE=3', '012 456'],
    ['-n 3 --map-by socket:PE=2', '01 23 45'],
    ['--map-by ppr:2:socket --bind-to core', '0 1 4 5'],
    ['-n 5 --bind-to socket', '0123 0123 0123 4567 4567'],
    ['-n 3 --bind-to numa', '01 23 45'],
    ['-n 3 --map-by slot --bind-to core', '0 1 2'],
    ['-n 3 --map-by slot --bind-to socket', '0123 0123 0123'],
  ])('%s', ([args, cores]) => expect(coresOf(args)).toBe(cores));

  test.for([
    ['-n 3 --bind-to l2cache', '01 23 45'],
    ['-n 2 --bind-to core:3', '012 456'],
    ['-n 2 --bind-to l1cache', '0 1'],
    ['-n 3 --map-by L3 --bind-to core', '0 1 4'],
    ['--map-by ppr:1:l2cache', '01 23 45 67'],
    ['-n 3 --bind-to l3:limit=2', '0123 0123 4567'],
    ['-n 2 --cpu-set 2-3,6', '236 236'],
    ['-n 3 --cpu-set 2-3,6 --bind-to core', '2 3 6'],
    ['-n 2 --cpu-list 2-3,6 --bind-to socket', '23 6'],
    ['-n 2 --cpu-list 1,5 --bind-to cpu-list:ordered', '1 5'],
    ['-n 2 --map-by PE-LIST=1,5:ORDERED', '1 5'],
    ['-n 1 --map-by :PE=3 true : -n 2 --map-by slot --bind-to core', '012 3 4'],
    ['-n 2 --bind-to core true : -n 1 --bind-to none true : -n 1', '0 1 - 2'],
    ['-n 1 true : -n 2 --bind-to socket', '- 0123 4567'],
    ['-n 1 --cpu-set 7 true : -n 2 --cpu-set 0-3 --bind-to core', '7 0 1'],
  ])('%s', ([args, cores]) => expect(coresOf(args)).toBe(cores));

  test('a core comes with all its threads, and a thread alone', () => {
    const cpusOf = (args: string) => mapOf(`-H localhost:16 -n 3 ${args}`).map(({ cpus }) => cpus);
    expect(cpusOf('--bind-to core')).toEqual([
      [0, 8],
      [1, 9],
      [2, 10],
    ]);
    expect(cpusOf('--map-by hwthread')).toEqual([[0], [8], [1]]);
  });

  test('nothing is bound by default, or under --bind-to none', () => {
    expect(coresOf('-n 2')).toBe('- -');
    expect(coresOf('-n 2 --map-by socket --bind-to none')).toBe('- -');
  });

  test('more ranks than cores are refused, share them, or go unbound, as asked', () => {
    expect(() => coresOf('-n 9 --bind-to core')).toThrow(/9 ranks .* room for 8.*overload-allowed/);
    expect(coresOf('-n 9 --bind-to core:overload-allowed')).toBe('0 1 2 3 4 5 6 7 0');
    expect(coresOf('-n 9 --map-by core')).toBe('- - - - - - - - -');
    expect(() => coresOf('-n 1 --map-by slot:PE=9')).toThrow('lower PE');
  });

  test('a rankfile names cores of the host or of a socket', () => {
    const ranks =
      'rank 0=localhost slot=1:0-1\nrank 1=+n0 slot=2,7\nrank 2=localhost slot=0:*\nrank 3=localhost\n';
    expect(coresOf('--rankfile ranks', { ranks })).toBe('45 27 0123 -');
    expect(() => coresOf('--rankfile ranks', { ranks: 'rank 0=localhost slot=8' })).toThrow('no core 8');
  });
});

describe('the command', () => {
  test('prints the map as JSON or text without contacting a host', async () => {
    const options = '--ssh-agent false -H aa:2,bb --do-not-launch --display map';
    const json = await run(commandLine(`${options} --json`, 'hostname'));
    expect(JSON.parse(json.stdout)).toEqual({
      ranks: ['aa', 'aa', 'bb'].map((host, rank) => ({ rank, host })),
    });
    expect(await run(commandLine(options, 'hostname'))).toMatchObject({
      status: 0,
      stderr: '',
      stdout:
        '3 ranks on 2 hosts\naa: 2 ranks\n  rank 0: hostname\n  rank 1: hostname\nbb: 1 rank\n  rank 2: hostname\n',
    });
  });

  test("says when a map assumes this machine's cores", async () => {
    const { stderr } = await run(commandLine('--hostfile h --do-not-launch true'), {
      cwd: folderWith({ h: 'aa' }),
    });
    expect(stderr).toMatch(/assumes \d+ each, as on this machine/);
  });

  test.runIf(process.platform === 'linux')('binds real ranks to the CPUs that its map shows', async () => {
    const script = 'echo $RADIXRUN_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)';
    const size = Math.min(2, availableParallelism());
    const options = `--local-hosts 1:2 -n ${size} --map-by hwthread --display map --json`;
    const { stdout, stderr } = await runScript(options, script);
    const shown = JSON.parse(stderr).ranks.map(({ rank, cpus }) => `${rank} ${cpus.join()}`);
    expect(sortedLines(stdout)).toEqual(shown);
    expect(new Set(shown.map((line) => line.slice(2))).size).toBe(size);
  });
});
