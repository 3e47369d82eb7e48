import { dirname, join } from 'node:path';
import { transform } from 'esbuild';
import { expect, test } from 'vitest';
import { filesIn, readProjectFile } from '../support/sources.ts';

/** What each layer may import besides itself. Of two rows that fit a file, both count. */
const MAY_IMPORT = {
  'lib/': ['msgpackr', 'valibot', 'node:events'],
  'sim/': ['lib/', 'fast-check', 'valibot'],
  'daemon/': ['lib/', 'node:', 'ws', 'pino', 'valibot'],
  'daemon/help.ts': ['yargs'],
  'daemon/radixd/': ['yargs'],
  'launcher/': ['lib/', 'daemon/', 'node:', 'pino', 'prom-client', 'valibot'],
  'launcher/ctl/sim.ts': ['sim/'],
};

/** What would make one seed give two histories. */
const IMPURE = `process console performance crypto fetch globalThis setTimeout setInterval setImmediate
  Date.now Math.random AbortSignal.timeout`.split(/\s+/);

function importsOf(path: string, source: string) {
  const found = source.matchAll(/^(?:(?:import|export) [^;'=]*from |import )'(.+)'|\bimport\('(.+?)'\)/gm);
  return [...found]
    .map(([, fixed, lazy]) => (fixed ?? lazy)!)
    .map((target) => (target.startsWith('.') ? join(dirname(path), target) : target));
}

function strayImports(path: string, source = readProjectFile(path)) {
  const allowed = Object.entries(MAY_IMPORT)
    .filter(([layer]) => path.startsWith(layer))
    .flat(2);
  return importsOf(path, source)
    .filter((target) => !allowed.some((prefix) => target.startsWith(prefix)))
    .map((target) => `${path} imports ${target}`);
}

/** esbuild replaces only what is global, so comments, strings and local names do not count. */
async function impurities(path: string, source = readProjectFile(path)) {
  const define = Object.fromEntries(IMPURE.map((name) => [name, `IMPURE.${name}`]));
  const { code } = await transform(source, { loader: 'ts', define });
  return [...code.matchAll(/IMPURE\.([\w.]+)|(new Date\(\))/g)].map(
    ([, name, now]) => `${path} uses ${name ?? now}`,
  );
}

test('imports point one way', () => {
  const files = ['lib', 'sim', 'daemon', 'launcher'].flatMap((layer) => filesIn(layer, '.ts'));
  expect(files.flatMap((path) => strayImports(path))).toEqual([]);
});

test('lib has no I/O, clock or randomness of its own', async () => {
  expect((await Promise.all(filesIn('lib', '.ts').map((path) => impurities(path)))).flat()).toEqual([]);
});

test('both checks find what is planted', async () => {
  const planted = `import {\n  type A,\n} from '../daemon/a.ts';\nimport 'node:fs';\nimport('./b.ts'); import('ws');
    f((process) => process.pid, Date.now(), new Date(), new Date(0), Math.random()); // setTimeout`;
  expect([...strayImports('lib/a.ts', planted), ...(await impurities('lib/a.ts', planted))]).toEqual([
    ...['daemon/a.ts', 'node:fs', 'ws'].map((target) => `lib/a.ts imports ${target}`),
    ...['Date.now', 'new Date()', 'Math.random'].map((name) => `lib/a.ts uses ${name}`),
  ]);
});
