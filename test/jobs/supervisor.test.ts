// What the supervisor promises about a rank's descendants, its lease and its daemon's death, on real processes.

import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { readCpus } from '../../daemon/jobs/describe.ts';
import type { JobExtension } from '../../daemon/jobs/extension.ts';
import { REAL_CLOCK } from '../../daemon/runtime.ts';
import { scratchDir } from '../support/files.ts';
import { describeWith, program as installed, needs } from '../support/needs.ts';
import { isAlive } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { leaseFor, machinesWith, parentOf, stateOf, WITH_PERL, WITHOUT_PERL } from './real-machine.ts';
import { program } from './specs.ts';

/** Each starts a process that gets away from its parent, and prints its pid. */
const ESCAPES = [
  `timeout 600 sh -c 'echo $$; exec sleep 600' &`,
  `setsid sh -c 'echo $$; exec sleep 600 >/dev/null 2>&1' &`,
  `(setsid sh -c 'sleep 600 >/dev/null 2>&1 & echo $!' &);`,
];
/** Nothing but the kernel's record ties this one to its rank. */
const TRACELESS = `(env -i setsid sh -c 'sleep 600 >/dev/null 2>&1 & echo $!' &);`;

const allIn = (state: string, pids: number[]) => until(() => pids.every((pid) => stateOf(pid) === state));

describeWith([needs.linux], 'the supervisor', () => {
  describe.each([
    ['in Perl', WITH_PERL, [...ESCAPES, TRACELESS]],
    ['in Node', WITHOUT_PERL, ESCAPES],
  ])('%s', (_, tools, escapes) => {
    const { open, shell } = machinesWith(tools);

    /** A job whose ranks leave every kind of descendant, and then wait for their input to end. */
    function escaping(setting = {}) {
      const job = open(['sh', '-c', `echo $$; ${escapes.join(' ')} cat`], setting);
      const run = async (rank = 0) => {
        const started = job.start({ rank, readsStdin: true });
        await until(() => started.seen.stdout.split('\n').length > escapes.length + 1);
        return { ...started, pids: started.seen.stdout.trim().split('\n').map(Number) };
      };
      return { ...job, run };
    }

    test("ends a rank's descendants before it calls the rank closed, and spares another rank's", async () => {
      const job = escaping();
      const [ending, other] = await Promise.all([job.run(0), job.run(1)]);
      expect(ending.pids[0]).toBe(ending.seen.pid);
      ending.process.writeStdin(null, () => {});
      expect((await ending.ended).exit).toEqual({ kind: 'exited', status: 0 });
      expect(ending.pids.filter(isAlive)).toEqual([]);
      expect(other.pids.filter(isAlive)).toEqual(other.pids);
      await job.close();
      expect(job.warnings).toEqual([]);
      await until(() => !other.pids.some(isAlive));
    });

    test('passes a stop on to the descendants that the rank leaves, without waiting for the grace time', async () => {
      const rank = await escaping({ policy: { graceMs: 600_000 } }).run();
      rank.process.stop('SIGTERM', { kind: 'stopped' });
      expect((await rank.ended).exit).toEqual({ kind: 'stopped', status: 143, signal: 'SIGTERM' });
      expect(rank.pids.filter(isAlive)).toEqual([]);
    });

    test('stops all at the end of the lease, and continues those that are not suspended with the next', async () => {
      const job = escaping();
      const [running, suspended] = await Promise.all([job.run(0), job.run(1)]);
      suspended.process.setSuspended(true);
      await allIn('T', suspended.pids);
      job.machine.lease(leaseFor(30));
      // The event loop does not turn, as in a daemon that hangs.
      const areStopped = () => running.pids.every((pid) => stateOf(pid) === 'T');
      for (const giveUpMs = REAL_CLOCK.now() + 10_000; !areStopped(); )
        expect(REAL_CLOCK.now()).toBeLessThan(giveUpMs);

      // As when a scheduler continues every process of a job.
      for (const pid of running.pids) process.kill(pid, 'SIGCONT');
      await allIn('T', running.pids);

      job.machine.lease(leaseFor(600_000));
      await allIn('S', running.pids);
      expect(suspended.pids.map(stateOf)).toEqual(suspended.pids.map(() => 'T'));
      suspended.process.setSuspended(false);
      await allIn('S', suspended.pids);
    });

    test('continues the ranks after a lease that ran out while it was looking for them', async () => {
      const job = escaping();
      const { pids } = await job.run();
      // The search takes a few milliseconds, and the supervisor's clock has steps of ten.
      for (let round = 0; round < 60; round++) {
        job.machine.lease(leaseFor(0));
        await allIn('T', pids);
        job.machine.lease(leaseFor(1 + (round % 15)));
        await sleep(5 + (round % 15));
        job.machine.lease(leaseFor(600_000));
        await allIn('S', pids);
      }
    });

    test('kills all at the second deadline, calls them lost, and keeps a new lease again', async () => {
      const job = escaping();
      for (const number of [0, 1]) {
        job.machine.lease(leaseFor(600_000));
        const rank = await job.run(number);
        job.machine.lease(leaseFor(10, 60));
        expect((await rank.ended).exit).toMatchObject({
          kind: 'lost',
          status: 123,
          detail: expect.stringContaining('out of touch'),
        });
        await until(() => !rank.pids.some(isAlive));
      }
    });

    test('spares the ranks when it has itself stood still past the second deadline', async () => {
      const job = escaping();
      const rank = await job.run(0);
      const supervisor = parentOf(parentOf(rank.seen.pid));
      job.machine.lease(leaseFor(10, 1800));
      await allIn('T', rank.pids);
      process.kill(supervisor, 'SIGSTOP');
      await sleep(2000);
      process.kill(supervisor, 'SIGCONT');
      // The supervisor has had several turns by the time that a second one has run a rank.
      await shell('sleep 0.2').ended;
      job.machine.lease(leaseFor(600_000));
      await allIn('S', rank.pids);
    });

    test('holds a start until there is a lease', async () => {
      const job = open(['sh', '-c', 'echo ran']);
      job.machine.lease(leaseFor(-1));
      const [held, calledOff] = [job.start({ rank: 1 }), job.start({ rank: 2 })];
      calledOff.process.stop('SIGTERM', { kind: 'stopped' });
      expect(await calledOff.ended).toMatchObject({ pid: 0, exit: { kind: 'stopped' } });
      expect(held.seen.pid).toBe(0);
      job.machine.lease(null);
      expect((await held.ended).stdout).toBe('ran\n');
    });

    test('does not start a rank whose order was delayed past the lease', async () => {
      const ran = join(scratchDir(), 'ran');
      let reads = 0;
      const pausing: JobExtension = () => ({
        // This is read after the daemon has checked the lease, and before it sends the order.
        prepare: () => ({
          get env() {
            const { stopAtMs } = lease;
            if (reads++ === 0) while (REAL_CLOCK.now() < stopAtMs + 20);
            return {};
          },
        }),
        rankEnded() {},
        close() {},
      });
      const job = open(['sh', '-c', `echo >>${ran}`], { extensions: [pausing] });
      let lease = leaseFor(100);
      job.machine.lease(lease);
      const rank = job.start();
      const renewal = setInterval(() => reads === 0 && job.machine.lease((lease = leaseFor(100))), 20);
      await until(() => reads > 0).finally(() => clearInterval(renewal));
      // A second rank passes through a second supervisor in the time in which the first would have run.
      await shell('true').ended;
      expect([rank.seen.pid, existsSync(ran)]).toEqual([0, false]);
      job.machine.lease(null);
      await rank.ended;
      expect(readFileSync(ran, 'utf8')).toBe('\n');
    });

    test.each(['the job', 'the machine'])('never continues a stopped rank when %s closes', async (what) => {
      const woke = join(scratchDir(), 'woke');
      const child = `trap "" HUP; trap ": >${woke}" CONT; echo $$; while :; do sleep 600 & wait; done`;
      const job = open(['sh', '-c', `timeout 600 sh -c '${child}'; :`]);
      const rank = job.start();
      await rank.printed('\n');
      const pid = Number(rank.seen.stdout);
      job.machine.lease(leaseFor(0));
      await allIn('T', [pid]);
      if (what === 'the job') job.runner.close();
      else await job.machine.close();
      await until(() => !isAlive(pid));
      expect(existsSync(woke)).toBe(false);
    });

    test.each([
      ['the keeper', (keeper: number) => [keeper]],
      ['the supervisor', (keeper: number) => [parentOf(keeper)]],
      ['each of them', (keeper: number) => [parentOf(keeper), keeper]],
    ])('leaves nothing of a rank when %s is killed, and starts the next', async (what, victims) => {
      const job = escaping();
      const rank = await job.run();
      const doomed = victims(parentOf(rank.seen.pid));
      for (const signal of ['SIGSTOP', 'SIGKILL']) for (const pid of doomed) process.kill(pid, signal);
      expect((await rank.ended).exit).toMatchObject({ status: expect.toBeOneOf([123, 137]) });
      // With both gone, nothing ties the traceless one to anything.
      const traceless = (pid: number) =>
        what === 'each of them' && isAlive(pid) && readFileSync(`/proc/${pid}/environ`).length < 200;
      for (const pid of rank.pids.filter(traceless)) process.kill(pid, 'SIGKILL');
      await until(() => !rank.pids.some(isAlive));
      await job.run(1);
    });

    test('removes the files that are adopted at its end, also those from before it replaced another', async () => {
      const paths = ['early', 'late', 'given up'].map((name) => join(scratchDir(), name));
      const removers: (() => void)[] = [];
      const adopting: JobExtension = () => ({
        prepare({ rank }, scratch) {
          removers.push(scratch.adopt(paths[rank]!));
          return {};
        },
      });
      const job = escaping({ extensions: [adopting] });
      const first = await job.run(0);
      process.kill(parentOf(parentOf(first.seen.pid)), 'SIGKILL');
      await first.ended;
      for (const rank of [1, 2]) await job.run(rank);
      removers[2]!();
      for (const path of paths) writeFileSync(path, '');
      await job.close();
      expect(paths.map(existsSync)).toEqual([false, false, true]);
    });

    test('outlives the signals that a scheduler sends to every process', async () => {
      const rank = await escaping().run();
      const keeper = parentOf(rank.seen.pid);
      for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT', 'SIGUSR1', 'SIGUSR2'])
        for (const pid of [keeper, parentOf(keeper)]) process.kill(pid, signal);
      rank.process.writeStdin(Buffer.from('still here'), () => {});
      await rank.printed('still here');
      rank.process.stop('SIGKILL', { kind: 'stopped' });
      expect((await rank.ended).exit).toEqual({ kind: 'stopped', status: 137, signal: 'SIGKILL' });
    });

    test("counts the memory of a rank's descendants", async () => {
      const hog = `"${process.execPath}" -e 'globalThis.b = Buffer.alloc(2e8, 1); setInterval(() => {}, 1000)'`;
      const { exit } = await shell(`(setsid ${hog} &); exec sleep 600`, {
        launch: { memoryBytes: 150 * 2 ** 20 },
      }).ended;
      expect(exit).toMatchObject({
        kind: 'memory-limit',
        status: 137,
        detail: expect.stringContaining('of 150 MiB'),
      });
    });

    test("warns when it kills a task's background children, and only then", async () => {
      const work = { kind: 'tasks', commands: ['sleep 0 & wait', 'sleep 600 &'] };
      const job = open(['sh', '-c'], { spec: { work } });
      await job.start({ rank: 0, group: null }).ended;
      expect(job.warnings).toEqual([]);
      await job.start({ rank: 1, group: null }).ended;
      expect(job.warnings).toEqual([expect.stringMatching(/background.*killed/)]);
    });
  });

  test('tells an exit with 137 from a SIGKILL, and puts ranks in groups of their own in one session', async () => {
    const job = machinesWith(WITH_PERL).open(['sh', '-c', 'cut -d " " -f 5,6 /proc/$$/stat; exit 137']);
    const ranks = await Promise.all([0, 1].map((rank) => job.start({ rank }).ended));
    const session = ranks[0]!.stdout.split(' ')[1];
    for (const { pid, stdout, exit } of ranks)
      expect([stdout, exit]).toEqual([`${pid} ${session}`, { kind: 'exited', status: 137 }]);
  });

  test('does without a Perl that does not work', async () => {
    const { stdout } = await machinesWith({ ...WITH_PERL, perl: '/bin/false' }).shell('echo ran').ended;
    expect(stdout).toBe('ran\n');
  });

  test('runs a rank with its streams on a system without /proc', async () => {
    const { shell } = machinesWith({ ...WITHOUT_PERL, hasProc: false });
    const rank = shell('sleep 600 & echo $! >&2; cat; exit 3', { launch: { readsStdin: true } });
    rank.process.writeStdin(Buffer.from('in'), () => {});
    rank.process.writeStdin(null, () => {});
    const { stdout, stderr, exit } = await rank.ended;
    expect([stdout, exit?.status, isAlive(Number(stderr))]).toEqual(['in', 3, false]);
  });
});

// These are /bin/sh on Debian, on Red Hat and macOS, and on Alpine.
for (const name of ['perl', 'dash', 'bash', 'busybox']) {
  describeWith([needs.linux, installed(name, name)], `a rank that ${name} starts`, () => {
    const { open, shell } = machinesWith(
      name === 'perl' ? WITH_PERL : { ...WITHOUT_PERL, shell: `/bin/${name}` },
    );

    test('has its own name, and variables of any name and any bytes', async () => {
      const env: [string, string][] = [['LATIN', "caf\udce9 'é'\n"]];
      const odd: [string, string][] = [
        ['BASH_FUNC_f%%', '() {  echo hi\n}'],
        ['a.b', '\udcff'],
        ['OPTIND', 'seven'],
      ];
      const run = async (variables: [string, string][]) => {
        const programs = [{ ...program('cat', '/proc/self/cmdline', '/proc/self/environ'), env: variables }];
        return (await open([], { spec: { programs } }).start().ended).stdout.split('\0');
      };
      const seen = await run([...env, ...odd]);
      expect(seen).toContain('OPTIND=seven');
      expect(seen[0]).toBe('cat');
      expect(seen).toEqual(
        expect.arrayContaining(["LATIN=caf\xe9 '\xc3\xa9'\n", 'BASH_FUNC_f%%=() {  echo hi\n}', 'a.b=\xff']),
      );
    });

    test('can have an equals sign in its path beside such a variable, and handles a signal to its group', async () => {
      const script = join(scratchDir(), 'rate=1');
      writeFileSync(script, '#!/bin/sh\ntrap "exit 7" INT; echo ready; while :; do sleep 0.05; done', {
        mode: 0o755,
      });
      const rank = open([], { spec: { programs: [{ ...program(script), env: [['a.b', '1']] }] } }).start();
      await rank.printed('ready');
      rank.process.signal('SIGINT');
      expect((await rank.ended).exit).toEqual({ kind: 'exited', status: 7 });
    });

    test('fails with 168 when it dies of signal 40', async () => {
      expect(await shell('kill -40 $$').ended).toMatchObject({
        stderr: '',
        exit: { status: 168, signal: 'SIG40' },
      });
    });

    test('has no signal ignored or blocked and no stray descriptor, but SIGPIPE ignored on request', async () => {
      const ignoring: JobExtension = () => ({
        prepare: () => ({ ignoresSigpipe: true }),
        rankEnded() {},
        close() {},
      });
      const masks = async (extensions: JobExtension[]) => {
        const { stdout } = await open(['cat', '/proc/self/status'], { extensions }).start().ended;
        return [...stdout.matchAll(/^Sig(?:Blk|Ign):\s*(\w+)/gm)].map(([, mask]) =>
          Number.parseInt(mask!, 16),
        );
      };
      const [plain, asked, listing] = await Promise.all([
        masks([]),
        masks([ignoring]),
        open(['ls', '/proc/self/fd']).start().ended,
      ]);
      expect([plain, asked, listing.stdout]).toEqual([
        [0, 0],
        [0, 1 << 12],
        execFileSync('ls', ['/proc/self/fd'], { encoding: 'utf8' }),
      ]);
    });

    test('can be a script without a first line, and blames a missing interpreter even when it is bound', async () => {
      const [bare, orphan] = ['bare', 'orphan'].map((file) => join(scratchDir(), file));
      writeFileSync(bare!, 'echo "$1"\n', { mode: 0o755 });
      writeFileSync(orphan!, '#!/bin/sh\r\n', { mode: 0o755 });
      const [ran, refused] = await Promise.all([
        open([bare!, 'word']).start().ended,
        open([orphan!]).start({ cpus: [readCpus()[0]!.id] }).ended,
      ]);
      expect(ran.stdout).toBe('word\n');
      expect(refused.exit).toEqual({
        kind: 'unstartable',
        status: 127,
        detail: expect.stringMatching(/interpreter.*Windows line ends/),
      });
    });
  });
}
