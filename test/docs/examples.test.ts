// CONTRIBUTING.md says how a block is marked to be run.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import { sortedLines } from '../support/launcher.ts';
import { run } from '../support/processes.ts';
import { readProjectFile } from '../support/sources.ts';
import { blocksOf, PAGES } from './markdown.ts';

const RUNNERS = {
  'js run': 'node',
  'js rank': 'radixrun --local-hosts 2 node',
  'sh run': 'bash -eo pipefail',
  'sh rank': 'radixrun --local-hosts 2 sh',
};

const blocks = PAGES.flatMap((page) => blocksOf(page)).map((block, index, all) => ({
  ...block,
  output: all[index + 1]?.info === 'text output' ? all[index + 1]!.code : undefined,
}));

/** A folder that is as if radixrun were installed in it. */
function projectFolder() {
  const folder = scratchDir();
  const link = (target: string, path: string) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    symlinkSync(inRepository(target), join(folder, path));
  };
  link('.', 'node_modules/radixrun');
  link('node_modules/fast-check', 'node_modules/fast-check');
  link('examples', 'examples');
  for (const name of ['radixrun', 'radixctl', 'radixd']) link(`dist/bin/${name}.cjs`, `bin/${name}`);
  return folder;
}

test.for(blocks.filter(({ info }) => info in RUNNERS))('$place runs', async ({ info, code, output }) => {
  const cwd = projectFolder();
  const file = info.startsWith('js') ? 'example.mjs' : 'example.sh';
  writeFileSync(join(cwd, file), code);
  const PATH = `${cwd}/bin:${dirname(process.execPath)}:${process.env.PATH}`;
  // A home of its own, so that an example finds no DVM but the one that it starts.
  const env = { PATH, HOME: cwd, XDG_RUNTIME_DIR: cwd, XDG_STATE_HOME: cwd };
  const { status, stdout, stderr } = await run([...RUNNERS[info].split(' '), file], { cwd, env });
  expect(status, stderr).toBe(0);
  if (output !== undefined) expect(sortedLines(stdout)).toEqual(sortedLines(output));
});

test('every whole program is marked to be run', () => {
  const whole = blocks.filter(({ info, code }) => /^[jt]s/.test(info) && /^import /m.test(code));
  expect(whole.length).toBeGreaterThan(0);
  expect(whole.filter(({ info }) => !(info in RUNNERS)).map(({ place }) => place)).toEqual([]);
});

test('command lines that need a cluster use options that exist', () => {
  const known = new Set(readProjectFile('test/package/surface.txt').match(/(?<=^| )--[\w-]+/gm));
  const unknown = blocks
    .filter(({ info }) => info.startsWith('sh'))
    .flatMap(({ place, code }) =>
      (code.replaceAll('\\\n', '').match(/\bradix(run|ctl|d) .*?(?= \.\/| node | [#|&]|$)/gm) ?? [])
        .flatMap((line) => line.match(/(?<= )--[\w-]+/g) ?? [])
        .filter((flag) => !known.has(flag))
        .map((flag) => `${place}: ${flag}`),
    );
  expect(unknown).toEqual([]);
});
