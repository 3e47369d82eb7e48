import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HeldLines } from '../../launcher/output/held-lines.ts';
import { tagLines } from '../../launcher/output/tags.ts';
import { scratchDir } from '../support/files.ts';
import {
  EventFile,
  folderWith,
  runScript,
  sortedLines,
  startScript,
  startShell,
} from '../support/launcher.ts';
import { until } from '../support/wait.ts';

const shell = (script: string, cwd = scratchDir()) =>
  startShell(`set -o pipefail; ${script}`, { cwd }).finished;

describe('lines', () => {
  test('of different ranks never mix, however they are written', async () => {
    const script =
      'for i in $(seq 300); do printf "$RANK"; printf "%05000d" 0; printf "$RANK\\n"; done; printf "end$RANK"';
    const { stdout } = await runScript('--local-hosts 2:2', script);
    const lines = stdout.split('\n');
    expect(lines).toHaveLength(4 * 301);
    expect(lines.filter((line) => !/^(?:(\d)0{5000}\1|end\d)$/.test(line))).toEqual([]);
  });

  test('longer than what is held arrive in pieces that each belong to one rank', async () => {
    const { stdout } = await runScript('--local-hosts 2', 'head -c 3000000 /dev/zero | tr "\\0" $RANK');
    expect(stdout).not.toMatch(/01|10/);
    expect([stdout.replace(/[^0]/g, '').length, stdout.replace(/[^1]/g, '').length]).toEqual([3e6, 3e6]);
  });

  test('of a single rank are byte-exact and not held', async () => {
    const cwd = folderWith({ data: randomBytes(3_000_000) });
    expect(await shell('radixrun --local-hosts 1 cat data | cmp - data', cwd)).toMatchObject({ status: 0 });
    const job = startScript('-n 1', 'printf "name? "; read name; printf "hi $name"', { input: null });
    await job.printed(/name\? /);
    job.child.stdin!.end('you\n');
    expect((await job.finished).stdout).toBe('name? hi you');
  });

  test.for([
    ['--tag-output', '\\[1,0\\]'],
    ['--output rank', '\\[0\\]'],
    ['--output tag-detailed', '\\[1,0\\]\\[local1:\\d+\\]'],
    ['--output tag,timestamp', '\\[\\w{3} \\w{3} [ \\d]\\d \\d\\d:\\d\\d:\\d\\d \\d{4}\\]\\[1,0\\]'],
  ])("under %s start with prterun's tag, and the last is ended", async ([options, tag]) => {
    const { stdout, stderr } = await runScript(`--local-hosts 1 ${options}`, 'printf "a\\n\\nb"; echo c >&2');
    expect(stdout).toMatch(new RegExp(`^${tag}<stdout>: a\n${tag}<stdout>: \n${tag}<stdout>: b\n$`));
    expect(stderr).toMatch(new RegExp(`^${tag}<stderr>: c\n$`));
  });

  test('of both streams keep their order when merged, and their stream in a tag', async () => {
    const script = 'echo 1; echo 2 > /dev/stderr; echo 3 > /dev/stdout';
    expect(await runScript('-n 1 --output merge-stderr-to-stdout', script)).toMatchObject({
      stdout: '1\n2\n3\n',
      stderr: '',
    });
    const { stdout } = await runScript('-n 1 --output rank,merge-stderr-to-stdout', script);
    expect(sortedLines(stdout)).toEqual(['[0]<stderr>: 2', '[0]<stdout>: 1', '[0]<stdout>: 3']);
  });

  const pieces = fc.array(fc.string({ unit: fc.constantFrom('a', '\n', '\r', '\xff', '$&') }));

  test('get one tag each wherever the bytes are split', () => {
    const property = fc.property(pieces, (texts) => {
      let out = '';
      for (const text of texts)
        out += tagLines(Buffer.from(text, 'latin1'), '$& ', /[^\n]$/.test(out)).toString('latin1');
      expect(out).toBe(texts.join('').replace(/[^\n]*\n|[^\n]+/g, (line) => `$& ${line}`));
    });
    fc.assert(property, { seed: 6 });
  });

  test('are held until they end wherever the bytes are split', () => {
    const property = fc.property(pieces, (texts) => {
      let out = '';
      const held = new HeldLines(({ bytes }) => (out += Buffer.from(bytes).toString()));
      const chunk = { rank: 0, attempt: 1, stream: 'stdout', host: 'a', pid: 1, last: false } as const;
      for (const text of texts) held.add({ ...chunk, bytes: Buffer.from(text) }, 'line');
      expect(out).toBe(texts.join('').replace(/[^\n]*$/, ''));
      held.releaseAll();
      expect(out).toBe(texts.join(''));
    });
    fc.assert(property, { seed: 7 });
  });
});

describe('files for each rank', () => {
  test('in a directory are byte-exact, and nocopy keeps the streams empty', async () => {
    const data = randomBytes(200_000);
    const cwd = folderWith({ data });
    const ended = await runScript(
      '--local-hosts 2 --output tag,dir=logs,nocopy',
      'cat data; printf e$RANK >&2',
      { cwd },
    );
    expect(ended).toMatchObject({ status: 0, stdout: '', stderr: '' });
    const [job] = readdirSync(join(cwd, 'logs'));
    for (const rank of [0, 1]) {
      expect(readFileSync(join(cwd, `logs/${job}/rank.${rank}/stdout`)).equals(data)).toBe(true);
      expect(readFileSync(join(cwd, `logs/${job}/rank.${rank}/stderr`), 'utf8')).toBe(`e${rank}`);
    }
  });

  test('get an unfinished line at once, while the copy waits for its end', async () => {
    const cwd = scratchDir();
    const script = 'printf half$RANK; until [ -e go ]; do sleep 0.05; done; echo " done"';
    const job = startScript('--local-hosts 2 --output file=log', script, { cwd });
    const logs = () => readdirSync(cwd).filter((name) => /^log\..*\.[01]\.out$/.test(name));
    await until(
      () =>
        logs()
          .map((name) => readFileSync(join(cwd, name), 'utf8'))
          .join() === 'half0,half1',
    );
    writeFileSync(join(cwd, 'go'), '');
    expect(sortedLines((await job.finished).stdout)).toEqual(['half0 done', 'half1 done']);
  });
});

describe('the reader', () => {
  test('that has seen enough ends the job quietly', async () => {
    expect(await shell('radixrun --local-hosts 2 yes | head -1')).toMatchObject({
      status: 141,
      stdout: 'y\n',
      stderr: '',
    });
  });

  test('on a full disk fails the job with the cause', async () => {
    const { status, stderr } = await shell('radixrun -n 1 echo lost > /dev/full');
    expect({ status, stderr }).toEqual({
      status: 123,
      stderr: 'radixrun: cannot write the output: no space left on device\n',
    });
  });

  const residentMiB = (pid: number) =>
    Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;

  test.for(['ack', 'ring'])(
    'that stalls stops the ranks, with flat memory and nobody evicted (%s)',
    async (strategy) => {
      const events = new EventFile();
      const cwd = scratchDir();
      const keepalive = '--keepalive-time 1 --keepalive-interval 1 --keepalive-probes 2';
      const ranks = `sh -c 'yes 123456789 | head -c 100000000; touch wrote'`;
      const reader = '{ until [ -e go ]; do sleep 0.05; done; wc -c; }';
      const job = shell(
        `radixrun --local-hosts 3 --radix 2 --strategy ${strategy} ${keepalive} --events ${events.path} ${ranks} | ${reader}`,
        cwd,
      );
      await events.count('rank-start', 3);
      await sleep(4000); // Longer than the keepalives allow a daemon to be silent.
      expect(existsSync(join(cwd, 'wrote'))).toBe(false);
      const daemons = events.all('daemon-up').map(({ pid }) => pid);
      const launcher = Number(/PPid:\s+(\d+)/.exec(readFileSync(`/proc/${daemons[0]}/status`, 'utf8'))![1]);
      for (const pid of [launcher, ...daemons]) expect(residentMiB(pid)).toBeLessThan(150);
      writeFileSync(join(cwd, 'go'), '');
      expect(await job).toMatchObject({ status: 0, stdout: '300000000\n', stderr: '' });
    },
  );

  test('that never reads keeps neither a time limit nor an interrupt from ending the job', async () => {
    const stalled = (options: string) => {
      const job = startScript(`--local-hosts 1 --grace 0.1 ${options}`, 'echo up >&2; exec yes');
      job.child.stdout!.pause();
      return { job, status: new Promise((resolve) => job.child.on('exit', resolve)) };
    };
    const [limited, interrupted] = [stalled('--timeout 2'), stalled('')];
    await interrupted.job.printed(/up/, 'stderr');
    interrupted.job.kill('SIGTERM');
    expect(await Promise.all([limited.status, interrupted.status])).toEqual([124, 143]);
  });

  test("finds the caller's pipes as blocking as they were, even after kill -9", async () => {
    const flags = 'grep -h flags /proc/self/fdinfo/[01]';
    const killed = `radixrun -n 1 --events log sh -c 'echo; sleep 3600' <&0 & until grep -qs rank-start log; do sleep 0.05; done; kill -9 $!; wait`;
    const { stdout } = await shell(`: | { ${flags}; ${killed}; ${flags}; } | grep flags`);
    const lines = stdout.trim().split('\n');
    expect(lines).toHaveLength(4);
    expect(lines.slice(2)).toEqual(lines.slice(0, 2));
  });
});

describe('standard input', () => {
  test.for([
    ['', ['0 hello', '1 ']],
    ['--stdin 1', ['0 ', '1 hello']],
    ['--stdin all', ['0 hello', '1 hello']],
    ['--stdin none', ['0 ', '1 ']],
  ] as const)('under "%s" reaches those ranks and ends', async ([options, lines]) => {
    const { stdout } = await runScript(`--local-hosts 2 ${options}`, 'echo "$RANK $(cat /dev/stdin)"', {
      input: 'hello',
    });
    expect(sortedLines(stdout)).toEqual(lines);
  });

  test('of more than a gigabyte arrives exactly once, through a relay', async () => {
    const cwd = folderWith({ block: randomBytes(11_000_003) });
    const data = 'for i in $(seq 100); do cat block; done';
    const { stdout } = await shell(
      `${data} | cksum; ${data} | radixrun --local-hosts 3 --radix 2 --stdin 2 sh -c '[ $RANK != 2 ] || cksum'`,
      cwd,
    );
    expect(stdout).toMatch(/^(\d+ 1100000300\n)\1$/);
  });

  test('can be a file, closed, endless or never written to', async () => {
    const script = `radixrun -n 1 cat < data; radixrun -n 1 cat <&-; radixrun -n 1 head -c 2 < <(yes)
      mkfifo idle; radixrun -n 1 echo done <> idle`;
    expect(await shell(script, folderWith({ data: 'file\n' }))).toMatchObject({
      status: 0,
      stdout: 'file\ny\ndone\n',
      stderr: '',
    });
  });
});

test('under the ring strategy too, the death of a relay costs no line', async () => {
  const events = new EventFile();
  const cwd = scratchDir();
  const script =
    '[ $RANK = 0 ] && exit; i=0; until [ -e stop ]; do echo $RANK $i; i=$((i + 1)); done; echo $RANK end $i';
  const job = startScript(
    `--local-hosts 3 --radix 2 --strategy ring --on-failure continue --events ${events.path}`,
    script,
    { cwd },
  );
  await events.first('rank-exit', { rank: 0 });
  await job.printed(/^2 1000$/m);
  process.kill(await events.daemonPid(1), 'SIGKILL');
  await events.first('host-lost');
  writeFileSync(join(cwd, 'stop'), '');
  const { status, stdout } = await job.finished;
  const lines = stdout.match(/^2 .*/gm)!;
  expect(lines.pop()).toBe(`2 end ${lines.length}`);
  expect(status).toBe(0);
});
