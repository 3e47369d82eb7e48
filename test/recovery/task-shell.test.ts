// Which shell runs a task. The real dash and bash are the judges of which lines they read differently.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bashSyntaxIn } from '../../launcher/recovery/tasks/bash-syntax.ts';
import { commandLine, folderWith, sortedLines } from '../support/launcher.ts';
import { run } from '../support/processes.ts';

const linesOf = (text: string) => text.trim().replaceAll('´', '`').replaceAll('§', '$').split('\n');

// In these two lists ´ stands for a backquote, and § for a dollar sign before a brace.
const FOR_BASH = linesOf(String.raw`
echo a &> log
echo a&>>log
echo a >& log
echo a |& cat
cat <<< a
cat <(echo a)
echo "$(<file)"
exec 12>log; echo a
exec {fd}>log; echo a
[[ b > a ]] && echo a
if [[ -e file ]]; then echo a; fi
((2 > 1)) && echo a
for ((i = 0; i < (2); i++)); do echo $i; done
function f { echo a; }; f
case a in a) echo a;& b) echo b;; esac
case a in a) source ./file;; esac; echo $v
echo "$(case a in a) echo -e a;; esac)"
a=(x y); echo $a
a=x; a+=y; echo $a
a[0]=x; echo $a
echo x{a,b}
echo {"a b",c}
echo file{,.bak}
for i in {1..3}; do echo $i; done
echo {a..e..2}
echo $'a\tb'
echo $"a"
echo $[1+2]
a=xy; echo "§{a/x/z}"
a=xy; echo §{a:1}
a=xy; echo §{a: -1}
a=xy; echo §{a^^}
a=b b=c; echo §{!a}
false | true; echo §{PIPESTATUS[0]}
i=1; echo $((++i))
echo $((2 ** 3))
echo $((10#08))
echo of=~/file
echo "seed $RANDOM"
echo §{RANDOM}
echo §{unset:-$RANDOM}
echo $((RANDOM + RANDOM > 0))
echo "´echo $UID´"
echo "$(echo "$BASHPID")"
echo $HOSTNAME
source ./file; echo $v
true && A=1 source ./file; echo $v
(source ./file; echo $v)
f() { source ./file; }; f; echo $v
declare -i a=1+1; echo $a
let a=1+1; echo $a
pushd / >/dev/null; echo $OLDPWD | wc -w; ls -d bin
echo -e 'a\tb'
echo -n -e a
2>&1 echo -ne a
command echo "-e" a
printf -v a x; echo $a
printf '%q' 'a b'
printf '\x41'
set -euo pipefail; echo a
read -r -a a <file; echo $a
read <file; echo $REPLY
[ a == a ] && echo a
v=1; test -v v && echo a
trap 'echo a' ERR; false
f() { echo a; }; export -f f; bash -c f
`);

const FOR_ANY_SHELL = linesOf(String.raw`
echo a >log 2>&1; cat log
echo a >&2; echo b 2>&-
fd=2; echo a >&$fd
true & >log; wait
echo '&> |& <<< [[ (( {a,b} $RANDOM $(<file) §{a/b/c}' "&> |& <<< <(a) [[ (( {a,b} $'a'"
echo \&\> \{a,b\} {a\,b} {"a,b"} \$RANDOM "\$RANDOM" "a$" 'a'\''&>'
echo a # &> log; source file
echo a#b "$(echo ')&>')" "´echo '&>'´"
echo source declare let [[ time function -e
echo {} {a} a,b; find file -exec echo {} \;
echo 1 2 | awk '{print $1,$2}'
echo a | grep -e a | tr -d '[[:space:]]'
echo f[[:alpha:]]le [!a]ile
a={x,y}; echo $a
a=x/y,z; echo §{a%/*} §{a#*,} §{a:-b/c} §{a:+{b\}} §{#a} §{b:=1} $#
echo $((1 + (2 * 3))) $((1 - -1)) $((1 << 2)) $(((1)))
((echo a) && (echo b))
echo $RANDOM_SEED §{UID_MAX} $MY_HOSTNAME
HOSTNAME=a; echo $HOSTNAME
SECONDS=5; test $SECONDS -ge 5
. ./file; echo $v
case source in let|source) echo a;; *) echo b;; esac
echo -n a; echo a -e
printf '%s\n' -v %q '\x41'
set -eu; read -r a <file; echo $a
[ a = a ] && [ "a == b" ] && echo a
trap 'echo ERR' EXIT
export A=~/file; B=~/file; echo $A $B --to=~/file
sh -c 'echo "&>"'
`);

const HERE_DOCUMENTS = [
  ['cat <<END\nit\'s {a,b} &> "x\nsource\nEND\necho a', false],
  ["cat <<'END'\n$RANDOM\nEND", false],
  ['cat <<END\n$RANDOM\nEND', true],
  ["cat <<-END\n\tit's\n\tEND\necho {a,b}", true],
] as const;

const CASES = [
  ...FOR_BASH.map((line) => [line, true] as const),
  ...FOR_ANY_SHELL.map((line) => [line, false] as const),
  ...HERE_DOCUMENTS,
];

test.each(CASES)('%j needs bash: %s', (line, needsBash) => {
  expect(bashSyntaxIn(line) !== undefined).toBe(needsBash);
});

test.runIf(existsSync('/bin/dash'))('dash and bash differ on just the lines that need bash', () => {
  const resultOf = (shell: string, line: string) => {
    const options = { cwd: folderWith({ file: 'v=1\n' }), env: { PATH: process.env.PATH, HOME: '/' } };
    const { status, stdout } = spawnSync(shell, ['-c', line], {
      ...options,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    return `${status} ${stdout.toString()}`;
  };
  expect(CASES.map(([line]) => [line, resultOf('dash', line) !== resultOf('bash', line)])).toEqual(CASES);
});

test.each([
  ['time ./solver; echo done', 'time'],
  ['time -v ./solver', undefined],
  ['seq 10>file', undefined],
  ['ls [^a]*', '[^a]*'],
  ['echo a >/dev/tcp/localhost/9', '/dev/tcp/'],
])('%j, whose meaning depends on the system, has %j of bash', (line, piece) => {
  expect(bashSyntaxIn(line)).toBe(piece);
});

test('any text gets an answer, and in single quotes it never needs bash', () => {
  const pieces = '$ ( ) { } ` " \' \\ & > < ; | # , a 1 case esac echo -e RANDOM << ='.split(' ');
  const text = fc.string({ unit: fc.constantFrom(...pieces, ' ', '\n'), maxLength: 30, size: 'max' });
  const check = (line: string) => {
    expect(bashSyntaxIn(line)).not.toBe('');
    expect(bashSyntaxIn(`work '${line.replaceAll("'", `'\\''`)}'`)).toBeUndefined();
  };
  fc.assert(fc.property(text, check), { seed: 1, numRuns: 5000 });
  for (const opener of ['(', '$(', '"${a:-', '"$("'])
    expect(bashSyntaxIn(opener.repeat(20_000))).toBeUndefined();
});

describe('radixrun', () => {
  const list = 'echo $0\n{ sleep 0.1; echo $0; } &> log\n';

  test('runs only the lines with bash that need it, and says so', async () => {
    const cwd = folderWith({ list });
    expect(await run(commandLine('--local-hosts 1 --tasks list'), { cwd })).toMatchObject({
      status: 0,
      stdout: '[1]<stdout>: /bin/sh\n',
      stderr: expect.stringContaining('bash runs 1 task that /bin/sh may misread (line 2 has "&>")'),
    });
    expect(readFileSync(join(cwd, 'log'), 'utf8')).toMatch(/bash\n$/);
  });

  test('fails such a line on a host that has no bash', async () => {
    const line = commandLine('--local-hosts 1 --tasks list -x PATH=/nowhere');
    expect(await run(line, { cwd: folderWith({ list }) })).toMatchObject({
      status: 127,
      stderr: expect.stringMatching(/task 2 could not start on local1: bash was not found/),
    });
  });

  test('runs every line with the shell of --shell and its options', async () => {
    const cwd = folderWith({ list: 'echo $0\nfalse | true || echo failed\n-x 2>&- || echo no option\n' });
    const line = commandLine('--local-hosts 1 --tasks list', '--shell', 'bash -o pipefail');
    const { status, stdout, stderr } = await run(line, { cwd });
    expect([status, stderr]).toEqual([0, '']);
    expect(sortedLines(stdout)).toEqual([
      expect.stringMatching(/^\[1\].*bash$/),
      '[2]<stdout>: failed',
      '[3]<stdout>: no option',
    ]);
  });

  test.each([
    [['--shell', 'bash', 'true'], '--shell needs --tasks'],
    [['--shell', ' ', '--tasks', 'list'], '--shell needs the name of a shell'],
    [['--shell', '"bash', '--tasks', 'list'], 'unmatched "'],
  ])('refuses %j', async (words, cause) => {
    expect(await run(commandLine('', ...words))).toMatchObject({
      status: 125,
      stderr: expect.stringContaining(cause),
    });
  });
});
