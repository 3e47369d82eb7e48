import { createHash } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { argvOf, taskWork } from '../../daemon/jobs/task-commands.ts';
import { RECOVERY_LIMITS } from '../../launcher/recovery/limits.ts';
import { readTasks } from '../../launcher/recovery/tasks/list.ts';
import { workOf } from '../../launcher/recovery/tasks/shell.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { checkSpec } from '../../lib/jobs/spec/check.ts';
import { encodePayload } from '../../lib/overlay/wire/payload.ts';
import { specOn } from '../jobs/specs.ts';
import { commandLine, folderWith, sortedLines } from '../support/launcher.ts';
import { run } from '../support/processes.ts';

function read(content: string | Uint8Array) {
  return readTasks(join(folderWith({ list: content }), 'list'));
}

test('a task keeps its text and line number, however the list was saved', async () => {
  const command = fc.stringMatching(/^[a-zé$](?:[a-z #$/*]|"[a-z']*"|'[a-z"\\]*'|\\[a-z\\ ])*$/);
  const lines = fc.array(fc.oneof(command, fc.constantFrom('', ' \t', "# it's a comment \\")));
  const check = async (texts: string[], end: string, mark: string, encoding: 'utf8' | 'utf16le') => {
    const text = (encoding === 'utf8' ? mark : '\ufeff') + texts.map((line) => line + end).join('');
    const expected = texts.map((line) => (/^[^# ]/.test(line) ? line : null));
    expect(await read(Buffer.from(text, encoding))).toEqual([null, ...expected]);
  };
  const forms = [
    fc.constantFrom('\n', '\r\n', '\r\r\n', '\r'),
    fc.constantFrom('', '\ufeff'),
    fc.constantFrom('utf8', 'utf16le'),
  ] as const;
  await fc.assert(fc.asyncProperty(lines, ...forms, check), { seed: 1 });
});

test.each(['', '\n', '\r\n'])(
  'a quoted carriage return is part of a command that ends in %j',
  async (end) => {
    expect(await read(`printf 'a\rb' "\r"${end}`)).toEqual([null, `printf 'a\rb' "\r"`]);
  },
);

test.each([
  ['is not text', Buffer.from('ok\ncaf\xe9\n', 'latin1'), 'is not UTF-8'],
  ['may be two tasks', 'ok\necho a\recho b\n', 'carriage return'],
  ['may hide a task in a comment', "ok\n# don't\recho 'b'\n", 'carriage return'],
  ['goes on in the next', 'ok\nsolve a#b \\\n  --fast\n', 'ends in a backslash'],
  ['is too long', `ok\n${'é'.repeat(RECOVERY_LIMITS.maxTaskBytes / 2)}x`, 'is longer than'],
])('a line that %s is refused with its number', async (_, content, cause) => {
  await expect(read(content)).rejects.toThrow(new RegExp(`list:2: .*${cause}`));
});

test('a no-break space is named in a warning, unless it is in quotes', async () => {
  const input = 'true "a\u00a0b"\ntrue --seed\u00a05\n';
  expect(await run(commandLine('--local-hosts 1 --tasks -'), { input })).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('task 2 has the invisible character U+00A0'),
  });
});

test('a line of the greatest length runs', async () => {
  const input = 'echo ran #'.padEnd(RECOVERY_LIMITS.maxTaskBytes, 'x');
  expect(await run(commandLine('--local-hosts 1 --tasks -'), { input })).toMatchObject({
    status: 0,
    stdout: '[1]<stdout>: ran\n',
  });
});

test('a list can have a million lines, and no more', async () => {
  const million = 'true\n'.repeat(JOB_LIMITS.maxRanks);
  const work = await workOf(await read(million), { warn() {} });
  expect(() => checkSpec(specOn([1], 1, {}, { work }))).not.toThrow();
  await expect(read(`${million}true`)).rejects.toThrow('more than 1000000 lines');
});

test('a list of the greatest size fits a spec, even if it is random text', () => {
  const { maxTaskListBytes } = RECOVERY_LIMITS;
  const share = 1 / 20;
  const length = Math.floor(maxTaskListBytes / JOB_LIMITS.maxRanks);
  const lines = Array.from({ length: JOB_LIMITS.maxRanks * share }, (_, index) =>
    createHash('shake256', { outputLength: length }).update(`${index}`).digest('base64').slice(0, length),
  );
  const work = taskWork([null, ...lines.map((line) => ['bash', '-c', line])]);
  expect(work.blocks).toBeDefined();
  expect(encodePayload(work).length / share).toBeLessThan(JOB_LIMITS.maxSpecBytes);
});

test('each task of a long list runs its own line, with its own shell', async () => {
  const tasks = new Map([1, 255, 256, 257, 60_000].map((line) => [line, `echo é${line}`]));
  tasks.set(512, 'echo {a,b}');
  const input = Array.from({ length: 60_000 }, (_, index) => tasks.get(index + 1) ?? '').join('\n');
  const { status, stdout } = await run(commandLine('--local-hosts 2 --tasks -'), { input });
  const expected = [...tasks.keys()].map((line) => `[${line}]<stdout>: ${line === 512 ? 'a b' : `é${line}`}`);
  expect([status, sortedLines(stdout)]).toEqual([0, expected.sort()]);
});

test('a task whose block is missing cannot start', () => {
  const spec = specOn([1], 1, {}, { work: { kind: 'tasks', commands: [true] } });
  expect(() => argvOf(spec, spec.programs[0]!, 0)).toThrow('damaged');
});
