// What all three commands do with a path that is no ordinary file, and with text that would steer a terminal.
import { execFileSync } from 'node:child_process';
import { closeSync, constants, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { printable } from '../../daemon/cli/printable.ts';
import { inRepository } from '../support/files.ts';
import { folderWith, startShell } from '../support/launcher.ts';
import { run, start } from '../support/processes.ts';
import { until } from '../support/wait.ts';

function argvOf(line: string, text: string) {
  const [command, ...words] = line.split(' ').map((word) => word.replace('{}', text));
  return [process.execPath, inRepository(`dist/bin/${command}.cjs`), ...words];
}

function folderWithPipe() {
  const cwd = folderWith({ list: 'true\n', secret: 'a secret that is long enough' }, 0o600);
  execFileSync('mkfifo', ['-m', '600', join(cwd, 'pipe')]);
  return cwd;
}

describe('a path', () => {
  const READERS = [
    'radixrun --hostfile {} true',
    'radixrun --map-by rankfile:file={} true',
    'radixrun --tasks {}',
    'radixrun --tasks list --journal {}',
    'radixrun --dvm {} true',
    'radixrun --host-select {} true',
    'radixctl sim --plan {}',
    'radixd --secret-file {} --listen 127.0.0.1:0',
    'radixd --secret-file secret --listen 127.0.0.1:0 --dvm {}',
  ];

  test('to a pipe that nothing writes to is refused by all that read one', async () => {
    const ends = await Promise.all(
      READERS.map(async (line) => {
        // Each has a pipe of its own: one that opens it to write would be a writer to the others.
        const cwd = folderWithPipe();
        const { status, stderr } = await run(argvOf(line, './pipe'), { cwd });
        expect(statSync(join(cwd, 'pipe')).isFIFO()).toBe(true);
        return [line, status, stderr];
      }),
    );
    const cause = expect.stringMatching(/pipe.*(?:nothing writes to|not a file|regular file)/);
    expect(ends).toEqual(READERS.map((line) => [line, line.startsWith('radixd') ? 2 : 125, cause]));
  });

  test.each([
    ['/dev/zero', 'it is a device'],
    ['/', 'it is a directory'],
    ['/dev/null', 'lists no hosts'],
  ])('%s is refused as a hostfile', async (path, cause) => {
    expect(await run(argvOf('radixrun --hostfile {} true', path))).toMatchObject({
      status: 125,
      stderr: expect.stringContaining(cause),
    });
  });

  test('to a pipe is read to its end, whether its writer is slow, late or endless', async () => {
    const script = `
      radixrun --hostfile <(echo localhost; sleep 0.3; echo '^other') --tasks <(printf 'echo '; sleep 0.6; echo slow)
      radixrun --local-hosts 1 --tasks pipe & sleep 0.5; echo 'echo late' >pipe; wait
      radixrun --tasks <(true) 2>&1
      radixrun --hostfile <(yes) true 2>&1`;
    expect((await startShell(script, { cwd: folderWithPipe() }).finished).stdout.split('\n')).toEqual([
      '[1]<stdout>: slow',
      '[1]<stdout>: late',
      'radixrun: warning: the task list has no commands',
      expect.stringContaining('is longer than'),
      '',
    ]);
  });

  test.each(['radixrun --tasks {}', 'radixrun --hostfile {} true'])(
    'to a pipe whose writer stalls does not keep a signal from %s',
    async (line) => {
      const cwd = folderWithPipe();
      const job = start(argvOf(line, 'pipe'), { cwd });
      // This open fails until the pipe has a reader.
      const tryOpen = () => {
        try {
          return openSync(join(cwd, 'pipe'), constants.O_WRONLY | constants.O_NONBLOCK);
        } catch {
          return undefined;
        }
      };
      const writer = await until(tryOpen, 'a reader');
      onTestFinished(() => closeSync(writer));
      job.kill('SIGTERM');
      expect((await job.finished).status).toBe(143);
    },
  );
});

describe('control characters', () => {
  const CODES = '\x1b[2J\x9b2J\r\u202e';

  test.each([
    'radixrun --hostfile {} true',
    'radixrun --hostfile groups --group-select other true',
    'radixrun --do-not-launch {}',
    'radixrun --local-hosts 1 --events /dev/stdout {}',
    'radixrun --host far --ssh-agent ./login true',
    'radixctl status --dvm {}',
    'radixd --secret-file {} --listen 127.0.0.1:0',
  ])('are shown as escapes by %s', async (line) => {
    const login = `#!/bin/sh\necho 'a banner ${CODES} from afar' >&2; exit 255`;
    const cwd = folderWith({ groups: 'a group=\x1b[2J\n', login }, 0o755);
    const { stdout, stderr } = await run(argvOf(line, CODES), { cwd });
    expect(stdout + stderr).toContain('\\u001b[2J');
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  });

  test('keep their value in JSON', () => {
    const check = (text: string) => {
      const shown = printable(JSON.stringify(text + CODES));
      expect([/\p{Cc}/u.test(shown), JSON.parse(shown)]).toEqual([false, text + CODES]);
    };
    fc.assert(fc.property(fc.string({ unit: 'binary' }), check), { seed: 1 });
  });
});
