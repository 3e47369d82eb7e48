// What a rank gets from its machine, under each of the two supervisors.

import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readCpus } from '../../daemon/jobs/describe.ts';
import type { JobExtension } from '../../daemon/jobs/extension.ts';
import { scratchDir } from '../support/files.ts';
import { describeWith, program as installed, needs } from '../support/needs.ts';
import { isAlive, mustRun } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { machinesWith, stateOf, WITH_PERL, WITHOUT_PERL } from './real-machine.ts';
import { program } from './specs.ts';

describe.each([
  ['with Perl', WITH_PERL],
  ['with only a shell', WITHOUT_PERL],
])('%s', (_, tools) => {
  const { open, shell } = machinesWith(tools);

  describe('a rank', () => {
    test('gets its arguments and variables exactly', async () => {
      const odd = ['', 'a b', '"$HOME"', "it's\ntwo lines"];
      const script = 'console.log(JSON.stringify([process.argv.slice(1), process.env]))';
      const env: [string, string][] = [
        ['ODD', odd[3]!],
        ['MASTER_PORT', '1'],
        ['RADIXRUN_RANK', '99'],
      ];
      const programs = [{ ...program(process.execPath, '-e', script, ...odd), env }];
      const { stdout } = await open([], { spec: { programs } }).start({ rank: 3, size: 5 }).ended;
      const own = { RADIXRUN_RANK: '3', RADIXRUN_JOB: '7', OMPI_COMM_WORLD_SIZE: '5', WORLD_SIZE: '5' };
      expect(JSON.parse(stdout)).toMatchObject([odd, { ODD: odd[3], MASTER_PORT: '1', ...own }]);
    });

    test('can open /dev/stdout, /dev/stderr, and /dev/stdin after its writer has closed', async () => {
      const go = join(scratchDir(), 'go');
      const script = `until [ -e ${go} ]; do sleep 0.01; done; cat /dev/stdin >/dev/stdout; echo e >/dev/stderr`;
      const rank = shell(script, { launch: { readsStdin: true } });
      rank.process.writeStdin(Buffer.from('in'), () => setTimeout(() => writeFileSync(go, ''), 20));
      rank.process.writeStdin(null, () => {});
      expect(await rank.ended).toMatchObject({ stdout: 'in', stderr: 'e\n', exit: { status: 0 } });
    });

    test('that closes its input is known to read no more', async () => {
      const rank = shell('exec <&-; echo closed; exec sleep 600', { launch: { readsStdin: true } });
      await rank.printed('closed');
      expect(await new Promise((taken) => rank.process.writeStdin(Buffer.from('x'), taken))).toBe(false);
    });

    test('keeps the order of merged streams', async () => {
      const output = { stdout: 'line', stderr: 'merged', lineBuffered: false } as const;
      const { stdout } = await shell('echo 1; echo 2 >&2; echo 3', { spec: { output } }).ended;
      expect(stdout).toBe('1\n2\n3\n');
    });

    test.each([
      ['exit 3', { kind: 'exited', status: 3 }],
      ['kill -9 $$', { kind: 'exited', status: 137, signal: 'SIGKILL' }],
    ])('ends with the status of `%s`', async (script, exit) => {
      expect((await shell(script).ended).exit).toEqual(exit);
    });

    test('that cannot start says why', async () => {
      const folder = scratchDir();
      writeFileSync(join(folder, 'plain'), '');
      writeFileSync(join(folder, 'orphan'), '#!/no/such/shell\n', { mode: 0o755 });
      const cases: [string[], number, RegExp][] = [
        [['no-such-program'], 127, /no-such-program was not found on PATH/],
        [[join(folder, 'plain')], 126, /plain is not executable/],
        [[folder], 126, /is a directory/],
        [[join(folder, 'orphan')], 127, /interpreter "\/no\/such\/shell"/],
      ];
      // A shell says this itself, on the rank's standard error.
      if (tools.perl) cases.push([['true', 'x'.repeat(3_000_000)], 126, /too long/]);
      for (const [argv, status, detail] of cases) {
        const { exit } = await open(argv).start().ended;
        expect(exit).toEqual({ kind: 'unstartable', status, detail: expect.stringMatching(detail) });
      }
    });

    test('starts at home with a warning if its directory is only inherited, and not at all if it is required', async () => {
      const within = (kind: 'inherited' | 'required') =>
        open([], { spec: { programs: [{ ...program('true'), directory: { kind, path: '/no/such' } }] } });
      const inherited = within('inherited');
      expect((await inherited.start().ended).exit?.status).toBe(0);
      expect(inherited.warnings).toEqual([expect.stringContaining('h1 has no directory /no/such')]);
      expect((await within('required').start().ended).exit).toMatchObject({ status: 125 });
    });

    test('has an empty directory for each attempt, and a cache that lasts until the job ends', async () => {
      const job = open([
        'sh',
        '-c',
        'cd "$RADIXRUN_ATTEMPT_DIR"; ls; : >a; cd "$RADIXRUN_CACHE_DIR"; ls; : >c; pwd >&2',
      ]);
      expect((await job.start().ended).stdout).toBe('');
      const { stdout, stderr } = await job.start({ attempt: 2 }).ended;
      expect(stdout).toBe('c\n');
      await job.close();
      expect(existsSync(dirname(dirname(stderr.trim())))).toBe(false);
    });

    test('that is a task gets nothing of the directory of the task before it', async () => {
      const commands = [':', ': >left', 'chmod 755 .', ':'].map(
        (command) => `cd "$RADIXRUN_ATTEMPT_DIR"; ls -A; ls -ld . | cut -c 1-10; pwd >&2; ${command}`,
      );
      const job = open(['sh', '-c'], { spec: { work: { kind: 'tasks', commands } } });
      for (const rank of commands.keys()) {
        const { stdout, stderr } = await job.start({ rank, group: null }).ended;
        expect(stdout).toBe('drwx------\n');
        await until(() => !existsSync(stderr.trim()));
      }
    });

    test("moves a failed attempt's directory aside, and overwrites nothing", async () => {
      const folder = scratchDir();
      for (const name of ['out0', 'out0.attempt-1']) mkdirSync(join(folder, name));
      await open(['true'], { policy: { freshDirectory: join(folder, 'out{rank}') } }).start({ attempt: 2 })
        .ended;
      expect(readdirSync(folder).sort()).toEqual(['out0.attempt-1', 'out0.attempt-1.2']);
    });

    test('runs a preloaded program', async () => {
      const text = Buffer.from('#!/bin/sh\necho preloaded\n');
      const preload = [{ name: 'bin/tool', sizeBytes: text.length, mode: 0o755 }];
      const job = open([], { spec: { preload, programs: [{ ...program('bin/tool'), preloaded: true }] } });
      await job.runner.store(0, 0, Buffer.from('a transfer that broke off'));
      await job.runner.store(0, 0, text.subarray(0, 5));
      await job.runner.store(0, 5, text.subarray(5));
      expect((await job.start().ended).stdout).toBe('preloaded\n');
    });

    test('takes variables, a socket and a verdict from an extension', async () => {
      const extension: JobExtension = () => ({
        prepare: async () => ({
          env: { PMI_FD: '3' },
          connected: (socket) => socket.once('data', () => socket.end('hello\n')),
          exited: (exit) => ({ ...exit, status: 1, detail: 'no finalize' }),
        }),
        rankEnded() {},
        close() {},
      });
      const { stdout, exit } = await shell('echo >&$PMI_FD; cat <&$PMI_FD', { extensions: [extension] })
        .ended;
      expect([stdout, exit]).toEqual(['hello\n', { kind: 'exited', status: 1, detail: 'no finalize' }]);
    });
  });

  describe("a rank's children", () => {
    test('may finish writing after it has exited', async () => {
      const { stdout } = await shell('(while kill -0 $$ 2>/dev/null; do :; done; echo late) &').ended;
      expect(stdout).toBe('late\n');
    });

    test.each(['sleep 600', 'sleep 600 >/dev/null 2>&1', 'yes >&2'])('end with it: %s', async (child) => {
      const { stdout, exit } = await shell(`${child} & echo $!`).ended;
      expect(exit).toEqual({ kind: 'exited', status: 0 });
      await until(() => !isAlive(Number(stdout)));
    });

    test('get the grace time, although the script that started them dies at once', async () => {
      const rank = shell(
        `sh -c 'trap "sleep 1.2; echo saved; exit" TERM; echo ready; while :; do sleep 0.05; done'; :`,
        {
          policy: { graceMs: 60_000 },
        },
      );
      await rank.printed('ready');
      rank.process.stop('SIGTERM', { kind: 'stopped' });
      expect((await rank.ended).stdout).toContain('saved');
    });
  });

  describe('stopping', () => {
    test('kills a rank that ignores the signal after the grace time', async () => {
      const rank = shell('trap "" TERM; echo ready; sleep 600', { policy: { graceMs: 50 } });
      await rank.printed('ready');
      rank.process.stop('SIGTERM', { kind: 'stopped' });
      expect((await rank.ended).exit).toEqual({ kind: 'stopped', status: 137, signal: 'SIGKILL' });
    });

    test('explains a SIGTERM that reached the rank first', async () => {
      const rank = shell('echo ready; exec sleep 600');
      await rank.printed('ready');
      process.kill(rank.seen.pid, 'SIGTERM');
      while (isAlive(rank.seen.pid)) await new Promise(setImmediate);
      rank.process.stop('SIGTERM', { kind: 'stopped' });
      expect((await rank.ended).exit).toMatchObject({ kind: 'stopped', status: 143 });
    });

    test('a rank before it has started never runs it', async () => {
      const rank = shell('echo ran');
      rank.process.stop('SIGTERM', { kind: 'stopped' });
      expect(await rank.ended).toMatchObject({ pid: 0, stdout: '', exit: { kind: 'stopped' } });
    });
  });

  test('paused output blocks a rank, but not the news of its exit', async () => {
    const rank = shell('echo ready; read go; head -c 60000 /dev/zero; echo why >&2; exit 4', {
      launch: { readsStdin: true },
    });
    await rank.printed('ready');
    rank.process.setOutputPaused(true);
    rank.process.writeStdin(null, () => {});
    const { stdout, stderr, exit } = await rank.ended;
    expect([stdout.length, stderr, exit?.status]).toEqual([60_006, 'why\n', 4]);
  });

  describeWith([needs.linux], 'on Linux', () => {
    test('a suspended rank stops and goes on', async () => {
      const rank = shell('echo ready; exec sleep 600');
      await rank.printed('ready');
      rank.process.setSuspended(true);
      await until(() => stateOf(rank.seen.pid) === 'T');
      rank.process.setSuspended(false);
      await until(() => stateOf(rank.seen.pid) === 'S');
    });

    test('a rank is bound to its CPUs', async () => {
      const { id } = readCpus().at(-1)!;
      const { stdout } = await shell('grep Cpus_allowed_list /proc/self/status', { launch: { cpus: [id] } })
        .ended;
      expect(stdout).toBe(`Cpus_allowed_list:\t${id}\n`);
    });

    test('many ranks, at once and in turn, leave no descriptor open', async () => {
      const descriptors = () => readdirSync('/proc/self/fd').length;
      await shell('true').ended;
      const before = descriptors();
      const job = open(['sh', '-c', 'echo $RADIXRUN_RANK >/dev/stdout']);
      const ranks = [...Array(tools.perl ? 150 : 40).keys()];
      const together = await Promise.all(ranks.map((rank) => job.start({ rank }).ended));
      expect(together.map(({ stdout }) => Number(stdout))).toEqual(ranks);
      for (const rank of ranks)
        expect((await job.start({ rank, attempt: 2 }).ended).stdout).toBe(`${rank}\n`);
      await job.close();
      await until(() => descriptors() <= before);
    });
  });
});

describeWith([installed('cc', 'gcc'), installed('stdbuf', 'coreutils')], 'line buffering', () => {
  test("shows a C program's lines as they end", async () => {
    const binary = join(scratchDir(), 'prints');
    const input = '#include <stdio.h>\n#include <unistd.h>\nint main(void) { printf("%d\\n", 42); pause(); }';
    await mustRun(['cc', '-x', 'c', '-o', binary, '-'], { input });
    const output = { stdout: 'line', stderr: 'line', lineBuffered: true } as const;
    const rank = machinesWith(WITH_PERL).open([binary], { spec: { output } }).start();
    await rank.printed('42\n');
    expect(rank.seen.exit).toBeUndefined();
  });
});

test('the topology holds only the allowed CPUs, with threads of one core together', () => {
  const files: Record<string, string> = {
    '/proc/self/status': 'Name:\tnode\nCpus_allowed_list:\t1-3,9\n',
    '/sys/devices/system/cpu/online': '0-3\n',
    '/sys/devices/system/node/online': '0-1\n',
    '/sys/devices/system/node/node0/cpulist': '0,2\n',
    '/sys/devices/system/node/node1/cpulist': '1,3\n',
  };
  for (const id of [0, 1, 2, 3]) {
    files[`/sys/devices/system/cpu/cpu${id}/topology/thread_siblings_list`] = id % 2 ? '1,3\n' : '0,2\n';
    files[`/sys/devices/system/cpu/cpu${id}/topology/physical_package_id`] = `${id % 2}\n`;
    for (const [index, level] of [1, 1, 2, 3].entries()) {
      const cache = `/sys/devices/system/cpu/cpu${id}/cache/index${index}`;
      files[`${cache}/level`] = `${level}\n`;
      files[`${cache}/shared_cpu_list`] = level === 3 ? '0-3\n' : id % 2 ? '1,3\n' : '0,2\n';
    }
  }
  expect(readCpus((path) => files[path] ?? '')).toEqual([
    { id: 1, core: 1, socket: 1, numa: 1, l2cache: 1, l3cache: 0 },
    { id: 2, core: 0, socket: 0, numa: 0, l2cache: 0, l3cache: 0 },
    { id: 3, core: 1, socket: 1, numa: 1, l2cache: 1, l3cache: 0 },
  ]);
});
