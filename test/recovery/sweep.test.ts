// Sweeps, and the list of failed tasks. The real dash and bash are the judges of whether a value stays text.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { launch } from 'radixrun/launch';
import { expect, test } from 'vitest';
import { readSweep } from '../../launcher/recovery/tasks/sweep.ts';
import { scratchDir } from '../support/files.ts';
import { commandLine, folderWith, sortedLines } from '../support/launcher.ts';
import { run } from '../support/processes.ts';

const PIECES = [
  ...` \t\n'"\\$\`;&|<>()*?~#!=-é`.split(''),
  '$(>ran)',
  '`>ran`',
  ';>ran;',
  '{}',
  '{a,b}',
  '$HOME',
  'a',
];
const VALUES = fc
  .sample(fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 6 }), { seed: 1, numRuns: 60 })
  .concat(PIECES)
  .map((text) => (text.trim() === '' ? `${text}.` : text));

/** What each task prints. Nothing else may come of them. */
async function printedBy(words: string[], values: string[], shell = 'sh', columnSeparator?: string) {
  const { tasks } = await readSweep(values, words, { columnSeparator });
  const cwd = scratchDir();
  const input = tasks.flatMap((task) => (task ? `${task}\nprintf '\\0'\n` : [])).join('');
  const env = { PATH: process.env.PATH, RADIXRUN_LOCAL_RANK: '2' };
  const { stdout, stderr } = spawnSync(shell, { input, cwd, env, encoding: 'utf8' });
  expect([stderr, readdirSync(cwd)]).toEqual(['', []]);
  return stdout.split('\0').slice(0, -1);
}

test.each([
  [['printf', '<%s>', '{}'], '<§>'],
  [['printf', '<%s>', 'a {}$x{}', ''], '<a §$x§><>'],
  [['echo', '.{}'], '.§\n'],
  [['printf "<%s>" {}'], '<§>'],
  [[`printf "<%s>" "it's {}" '"{}' a{}b`], `<it's §><"§><a§b>`],
  [[`printf "<%s>" \\"{} "\\"{}" '\\'{} \\\\{} \\{}`], '<"§><"§><\\§><\\§><{}>'],
  [[`printf "<%s>" "$( (printf %s {}); printf %s '{}.') ({})"`], '<§§. (§)>'],
  [['printf "<%s>" "`printf %s {}.`" $((1 << (2))) ${unset:-{}} ${#}'], '<§.><4><§><0>'],
  [['f() { printf "<%s>" {}; }; set -- x; f y'], '<§>'],
])('a value stays text in %j', async (words, expected) => {
  for (const shell of ['sh', 'bash'])
    expect(await printedBy(words, VALUES, shell)).toEqual(
      VALUES.map((value) => expected.split('§').join(value)),
    );
});

test("a value stays text in bash's own quotes", async () => {
  const printed = await printedBy([`printf %s $'\\'{}\\t' "$(cat <<< {}.)"`], VALUES, 'bash');
  expect(printed).toEqual(VALUES.map((value) => `'${value}\t${value}.`));
});

test('placeholders give the parts of a path, the columns, the line and the slot', async () => {
  expect(
    await printedBy(['echo {.} {/} {//} {/.} {#} {%} a{1}'], ['a.d/b.tar.gz', '', 'c', '/d.e/f']),
  ).toEqual(['a.d/b.tar b.tar.gz a.d b.tar 1 3 a{1}\n', 'c c . c 3 3 a{1}\n', '/d.e/f f /d.e f 4 3 a{1}\n']);
  const words = ['printf', '<%s>', '{3/.}', '{2}', '{1}', '{%}'];
  expect(await printedBy(words, [' a b \t\tc/d.e'], 'sh', '\\t')).toEqual(['<d><><a b><3>']);
  expect(await printedBy(['echo $(({1} - {2} * {%}))'], [' 7  -2 '], 'sh', ' +')).toEqual(['13\n']);
});

test.each([
  ['a\n#b \n\nc\n', 'utf8'],
  ['\ufeffa\r\n#b \r\n \r\n\ufeffc', 'utf8'],
  ['a\r#b \r\rc\r', 'utf8'],
  ['\ufeffa\r\n#b \r\n\r\nc\r\n', 'utf16le'],
] as const)('%j in %s has the same values', async (text, encoding) => {
  const list = join(folderWith({ list: Buffer.from(text, encoding) }), 'list');
  expect((await readSweep(list, ['x', '{}'], {})).tasks).toEqual([null, 'x a', "x '#b '", null, 'x c']);
});

test.each([
  [['gzip'], 'a', {}, 'placeholder such as {}'],
  [['gzip \\{}'], 'a', {}, 'placeholder such as {}'],
  [['gzip', '{1}'], 'a', {}, 'needs --colsep'],
  [['sort', '{}', '>', '{}.out'], 'a', {}, 'as one word'],
  [['env', 'bash', '-ec', 'echo {}'], 'a', {}, 'as code'],
  [['cat <<E\n{}\nE'], 'a', {}, 'here-document'],
  [['echo {}'], 'a', { shell: 'fish' }, '--shell'],
  [['echo $((1 + ({})))'], '1\na[$(date)]', {}, /list:2: .*not a whole number/],
  [['(( {} > 1 ))'], 'a[$(date)]', {}, /list:1: .*not a whole number/],
  [['[[ 1 -lt "{}" ]]'], 'a[$(date)]', {}, /list:1: .*not a whole number/],
  [['[[ {} -eq 1 ]]'], 'a[$(date)]', {}, /list:1: .*not a whole number/],
  [['echo {}'], 'a\nb\rc\n', {}, /list:2: a carriage return/],
  [['echo {1}'], 'b\0c', { columnSeparator: ';' }, /list:1: /],
  [['echo {}'], "'".repeat(40_000), {}, /list:1: .*longer than/],
  [['echo {2}'], 'a;b', { columnSeparator: ',' }, 'list:1: this line has 1 column, too few for {2}'],
  [
    ['echo {1}'],
    '1,a\n0,5,b',
    { columnSeparator: ',' },
    'list:2: this line has 3 columns, but the first has 2',
  ],
  [['echo {1}'], '"a,b",c', { columnSeparator: ',' }, 'does not read CSV'],
  [['echo {1}'], 'a|b', { columnSeparator: '|' }, '--colsep must be'],
  [['echo {1}'], 'a(b', { columnSeparator: '(' }, '--colsep must be'],
])('%j is refused (%#)', async (words, list, options, message) => {
  await expect(readSweep(join(folderWith({ list }), 'list'), words, options)).rejects.toThrow(message);
});

test("a blank at a value's end gets a warning, and a spreadsheet's empty row is no task", async () => {
  const list = join(folderWith({ list: 'a,1\n,\nb,2 \n' }), 'list');
  expect((await readSweep(list, ['x', '{}'], {})).warning).toMatch(/^line 3 ends in a blank/);
  expect(await readSweep(list, ['x', '{2}'], { columnSeparator: ',' })).toMatchObject({
    tasks: [null, 'x 1', null, 'x 2'],
    warning: undefined,
  });
});

test('options that a sweep cannot honour are refused', () => {
  const command = ['./solve', '{}'];
  expect(() => launch({ command, columnSeparator: ',' })).toThrow('--colsep needs --tasks');
  expect(() => launch({ tasks: ['a'], command, preloadBinary: true })).toThrow('--preload-files');
  expect(() => launch({ tasks: ['a'], programs: [{ command }, { command }] })).toThrow('one program');
});

test('a sweep over standard input names the values that failed, and then runs only those', async () => {
  const cwd = folderWith({ 'a b': '' });
  const sweep = () =>
    run(commandLine('-n 1 --tasks - --journal journal', 'test -e {} && echo {} || { touch {}; exit 7; }'), {
      cwd,
      input: 'a b\n$(c)\n',
    });
  const first = await sweep();
  expect([first.status, sortedLines(first.stdout)]).toEqual([7, ['[1]<stdout>: a b']]);
  expect(first.stderr).toMatch(
    /\n {2}failed +task 2 on \S+ exited with status 7: \$\(c\)\n {2}tasks +1 of 2/,
  );
  expect(await sweep()).toMatchObject({ status: 0, stdout: '[2]<stdout>: $(c)\n' });
});

test('the closing table lists the tasks that failed for good, up to a limit', async () => {
  const input = `[ $RADIXRUN_ATTEMPT = 2 ]\n${'exit 3\n'.repeat(102)}`;
  const { stderr } = await run(
    commandLine('--local-hosts 1:2 --tasks - --retries 1 --retry-on 1 --backoff 0'),
    { input },
  );
  const listed = [...stderr.matchAll(/task (\d+) on local1 exited with status 3: exit 3\n/g)];
  expect(listed.map(([, task]) => Number(task))).toEqual(
    Array.from({ length: 100 }, (_, index) => index + 2),
  );
  expect(stderr).toMatch(/\n +2 more tasks\n {2}tasks +1 of 103 done/);
});
