import { transform } from 'esbuild';
import { expect, test } from 'vitest';
import { filesIn, readProjectFile } from '../support/sources.ts';
import { cyclesIn, importsOf } from './imports.ts';

/** The small files at the top of lib/. */
const BASICS = [/^lib\/[\w-]+\.ts$/];
/** Plain data, which every layer of the overlay and of jobs may use. */
const OVERLAY_DATA = [...BASICS, 'lib/overlay/types.ts', 'lib/overlay/limits.ts'];

/** Each layer may import from itself and from those before it. */
const OVERLAY_LAYERS = ['wire', 'link', 'consensus', 'messaging', 'fence'].map(
  (name) => `lib/overlay/${name}/`,
);

/** What each place may import besides itself. A file goes by the first row that fits it. */
const MAY_IMPORT = [
  ['lib/valibot.ts', 'valibot'],
  ['lib/overlay/wire/', ...OVERLAY_DATA, 'msgpackr'],
  ...OVERLAY_LAYERS.map((layer, at) => [
    layer,
    ...OVERLAY_LAYERS.slice(0, at),
    ...OVERLAY_DATA,
    'lib/overlay/arguments.ts',
  ]),
  ['lib/overlay/', ...BASICS, 'node:events'],
  ['lib/cluster/port.ts', 'lib/cluster/', 'lib/overlay/', ...BASICS],
  [
    'lib/cluster/',
    ...OVERLAY_DATA,
    /^lib\/overlay\/(arguments|member|options|link\/keepalive|wire\/(fields|payload))\.ts$/,
    'node:events',
  ],
  ['lib/tunnel/', ...OVERLAY_DATA],
  [/^lib\/jobs\/(serving\/)?overlay-adapter\.ts$/, 'lib/'],
  ['lib/jobs/', ...OVERLAY_DATA, /^lib\/overlay\/(arguments|wire\/(codec|fields|payload|ranks))\.ts$/],
  ...filesIn('lib', '.ts')
    .filter((path) => path.split('/').length === 2)
    .map((path) => [path, ...BASICS]),
  ['sim/ordinary/', 'sim/', 'lib/', /^node:(async_hooks|module|timers)/],
  ['sim/', 'lib/', 'fast-check'],
  ['daemon/cli/help.ts', 'daemon/cli/', 'yargs'],
  ['daemon/cluster/metrics.ts', 'lib/', 'prom-client'],
  ['daemon/', 'lib/', 'node:', 'ws', 'pino'],
  ['launcher/ctl/sim.ts', 'sim/'],
  ['launcher/', 'lib/', 'daemon/', 'node:', 'pino', 'prom-client'],
];

/** The files that wire parts together, and the only files that may import each. */
const WIRING = {
  'lib/cluster/replica.ts': ['lib/cluster/cluster.ts'],
  'lib/overlay/consensus/consensus.ts': ['lib/overlay/core.ts'],
  'lib/overlay/core.ts': ['lib/overlay/engine.ts', 'lib/overlay/member.ts'],
};

/** What would make one seed give two histories. */
const IMPURE = `process console performance crypto fetch globalThis setTimeout setInterval setImmediate
  Date.now Math.random AbortSignal.timeout`.split(/\s+/);

const LAYERED = ['lib', 'sim', 'daemon', 'launcher'].flatMap((folder) => filesIn(folder, '.ts'));
const SOURCES = [...LAYERED, ...filesIn('bench', '.ts'), ...filesIn('scripts', '.ts')];

const fits = (path, rule) => (rule instanceof RegExp ? rule.test(path) : path.startsWith(rule));

function strayImports(path: string, source = readProjectFile(path)) {
  const allowed = MAY_IMPORT.find(([place]) => fits(path, place)) ?? [];
  return importsOf(path, source)
    .filter(
      (target) => !allowed.some((rule) => fits(target, rule)) || WIRING[target]?.includes(path) === false,
    )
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

function sharedClassNames(sources: string[]) {
  const names = sources.flatMap((source) =>
    [...source.matchAll(/^(?:export )?(?:abstract )?class (\w+)/gm)].map(([, name]) => name),
  );
  return names.filter((name, at) => names.indexOf(name) !== at);
}

test('imports point one way, and no part imports the wiring', () => {
  expect(LAYERED.flatMap((path) => strayImports(path))).toEqual([]);
});

test('no files import each other in a circle, even for types', () => {
  expect(cyclesIn(new Map(SOURCES.map((path) => [path, importsOf(path, readProjectFile(path))])))).toEqual(
    [],
  );
});

test('lib has no I/O, clock or randomness of its own', async () => {
  expect((await Promise.all(filesIn('lib', '.ts').map((path) => impurities(path)))).flat()).toEqual([]);
});

test('no two classes share a name', () => {
  expect(sharedClassNames(SOURCES.map(readProjectFile))).toEqual([]);
});

test.each([
  ['lib/a.ts', `import {\n  type A,\n} from '../daemon/a.ts';`, 'daemon/a.ts'],
  ['lib/errors.ts', `import 'node:fs';`, 'node:fs'],
  ['lib/errors.ts', `import('./queue.ts'); import('ws');`, 'ws'],
  [
    'lib/overlay/link/a.ts',
    `import type { Log } from '../consensus/log/log.ts';`,
    'lib/overlay/consensus/log/log.ts',
  ],
  ['lib/overlay/fence/a.ts', `import type { Core } from '../core.ts';`, 'lib/overlay/core.ts'],
  ['lib/overlay/consensus/a.ts', `export * from './consensus.ts';`, 'lib/overlay/consensus/consensus.ts'],
  ['lib/jobs/a.ts', `import { controlOf } from '../overlay/member.ts';`, 'lib/overlay/member.ts'],
])('a stray import that is planted in %s is found', (path, source, target) => {
  expect(strayImports(path, source)).toEqual([`${path} imports ${target}`]);
});

test('a planted circle, impurity and shared name are found', async () => {
  const graph = new Map(Object.entries({ a: ['b', 'd'], b: ['c'], c: ['d', 'b'], d: [] }));
  expect(cyclesIn(graph)).toEqual(['b -> c -> b']);
  const impure = `f((process) => process.pid, Date.now(), new Date(), new Date(0), Math.random()); // setTimeout`;
  expect(await impurities('lib/a.ts', impure)).toEqual(
    ['Date.now', 'new Date()', 'Math.random'].map((name) => `lib/a.ts uses ${name}`),
  );
  expect(sharedClassNames(['export class Log {}\nclass Rpc {}', 'class Log {}'])).toEqual(['Log']);
});
