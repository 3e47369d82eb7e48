// A rank has what the same command would have if the user's shell ran it.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bytesOf, textOf } from '../../daemon/os-text.ts';
import { radixrun, scratchDir } from '../support/files.ts';
import { describeWith, needs } from '../support/needs.ts';
import { run } from '../support/processes.ts';

/** `launch` is radixrun with no shell in between. */
const inBash = (script: string) =>
  run(['bash', '-c', `launch() { "$0" '${radixrun}' "$@"; }; ${script}`, process.execPath], {
    cwd: scratchDir(),
  });

test('any bytes survive as text, and UTF-8 is its usual text', () => {
  const pieces = fc.array(
    fc.oneof(
      fc.uint8Array(),
      fc.string({ unit: 'binary' }).map((text) => Buffer.from(text)),
    ),
  );
  fc.assert(
    fc.property(pieces, fc.string({ unit: 'binary' }), (parts, text) => {
      const bytes = Buffer.concat(parts);
      expect(bytesOf(textOf(bytes))).toEqual(bytes);
      expect(textOf(Buffer.concat([Buffer.of(0xff), Buffer.from(text)]))).toBe(`\udcff${text}`);
    }),
    { seed: 1 },
  );
});

describeWith([needs.linux], 'a rank', () => {
  test('gets arguments, variables and a directory that are not UTF-8', async () => {
    const ended = await inBash(String.raw`
      mkdir $'d\xe9' && cd $'d\xe9' && mkdir $'w\xe9' && export KEPT=$'k\xe2\x82' PASSED=$'p\xff'
      printf '#!/bin/sh\necho "$(basename "$(pwd -P)") $KEPT $PASSED $SET $1"' >$'s\xe9'; chmod +x s*
      launch -n 1 --output file=out -x PASSED -x SET=$'\xfe' $'./s\xe9' $'a\xff' : -n 1 --wdir $'w\xe9' $'../s\xe9' >/dev/null
      cat -v out.*; ls .. | wc -l`);
    const variables = 'kM-bM-^B pM-^? M-~';
    expect(ended).toMatchObject({ stdout: `dM-i ${variables} aM-^?\nwM-i ${variables} \n1\n`, stderr: '' });
  });

  test("has the shell's soft limit on open files", async () => {
    const ended = await inBash(`ulimit -Sn 700; launch -n 1 sh -c 'ulimit -Sn; env | grep HELD'; :`);
    expect(ended.stdout).toBe('700\n');
  });

  test("has the directory's name as it was typed, through symbolic links", async () => {
    const ended = await inBash(`mkdir -p real/in/sub real/other other; ln -s real/in link; top=$PWD; cd link
      show() { launch -n 1 "$@" printenv PWD | sed "s|$top||"; }
      show; show --wdir sub; show --wdir ../other; (export PWD=$top/other; show)`);
    expect(ended).toMatchObject({ stdout: '/link\n/link/sub\n/real/other\n/real/in\n', stderr: '' });
  });

  test('runs under a ulimit -v of 1 GB as the launcher says, with no variable that its daemon needed', async () => {
    const ended = await inBash(`ulimit -v 1000000; launch -n 1 true; echo $?
      MALLOC_ARENA_MAX=1 launch --local-hosts 1:1 sh -c 'ulimit -v; env | grep HELD'`);
    expect(ended.stdout).toBe('125\n1000000\n');
    expect(ended.stderr).toMatch(
      /^radixrun: ulimit -v is 1000000 KiB.* raise it to \d+, or set MALLOC_ARENA_MAX=1/,
    );
  });

  test('has exported functions under ULFM, and so has a task', async () => {
    const ended = await inBash(String.raw`
      greet() { echo hi; }; export -f greet
      launch -n 1 --with-ft ulfm bash -c greet
      printf '%s\n' "bash -c greet; echo 'a\nb'" | launch --tasks - --local-hosts 1 | sed 's/.*: //'`);
    expect(ended.stdout).toBe('hi\nhi\na\nb\n');
  });
});
