// Builds the three commands and the Node that runs this script into one file, for machines without Node or npm.
// Usage: npm run executable -- [FOLDER]
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { Script } from 'node:vm';
import type * as esbuild from 'esbuild';
import { inCheckout } from '../../checkout.ts';
import { BUNDLING, bundled, PROLOGUE } from '../bundling.ts';

const COMMANDS = {
  radixrun: 'launcher/bin/radixrun.ts',
  radixctl: 'launcher/bin/radixctl.ts',
  radixd: 'daemon/bin/radixd.ts',
};

/** Each reads files of the package, and has a namesake in this folder that reads the executable instead. */
const REPLACED = /\/(launcher\/agents\/shared|daemon)\/(?<name>bundle-files|version)\.ts$/;

/** What a launcher sends to its hosts. */
const SENT_FILES = /^(loader|bridge|(\w+-)?daemon)\.(cjs|v8)$/;

/** A text in Node's executable, which postject changes to show that there is a program inside. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

const { inject } = createRequire(import.meta.url)('postject') as {
  inject: (path: string, resource: string, bytes: Buffer, options: object) => Promise<void>;
};

const own = (name: string): string => inCheckout(`scripts/build/executable/${name}.ts`);

const replacements: esbuild.Plugin = {
  name: 'replacements',
  setup(build) {
    build.onResolve({ filter: /\/(bundle-files|version)\.ts$/ }, ({ resolveDir, path }) => {
      const name = REPLACED.exec(resolve(resolveDir, path))?.groups?.name;
      return name === undefined ? undefined : { path: own(name) };
    });
  },
};

/** Writes the files that go inside into `scratch`, and returns their paths by their names. */
async function writeAssets(scratch: string): Promise<Record<string, string>> {
  const sent = readdirSync(inCheckout('dist/bundle')).filter((name) => SENT_FILES.test(name));
  const assets = Object.fromEntries(sent.map((name) => [name, inCheckout(`dist/bundle/${name}`)]));
  const add = (name: string, content: string | Buffer): void =>
    writeFileSync((assets[name] = join(scratch, name)), content);
  add('version', JSON.parse(readFileSync(inCheckout('package.json'), 'utf8')).version);
  for (const [name, source] of Object.entries(COMMANDS)) {
    const code = await bundled({ ...BUNDLING, plugins: [replacements] }, inCheckout(source));
    const text = `(function(require){${PROLOGUE}const importMetaUrl='file:///${name}';\n${code}})`;
    add(`${name}.cjs`, text);
    add(`${name}.v8`, new Script(text).createCachedData());
  }
  return assets;
}

async function writeExecutable(scratch: string): Promise<string> {
  const inScratch = (name: string): string => join(scratch, name);
  const [main, output, config, path] = [
    inScratch('entry.js'),
    inScratch('blob'),
    inScratch('json'),
    inScratch('node'),
  ];
  writeFileSync(main, await bundled(BUNDLING, own('entry')));
  const assets = await writeAssets(scratch);
  writeFileSync(config, JSON.stringify({ main, output, assets, disableExperimentalSEAWarning: true }));
  execFileSync(process.execPath, ['--experimental-sea-config', config], { stdio: 'pipe' });
  copyFileSync(process.execPath, path);
  chmodSync(path, 0o755);
  await inject(path, 'NODE_SEA_BLOB', readFileSync(output), { sentinelFuse: FUSE });
  return path;
}

if (process.platform !== 'linux' || !readFileSync(process.execPath).includes(FUSE)) {
  console.error(
    'The executable is built on Linux, with a Node that is one file, as those of https://nodejs.org are.',
  );
  process.exit(1);
}
const [given] = process.argv.slice(2);
// npm runs a script at the top of the checkout, wherever the user typed the command.
const folder =
  given === undefined ? inCheckout('dist/executable') : resolve(process.env.INIT_CWD ?? '', given);
mkdirSync(folder, { recursive: true });
const scratch = mkdtempSync(join(folder, '.building-'));
try {
  renameSync(await writeExecutable(scratch), join(folder, 'radixrun'));
} finally {
  rmSync(scratch, { recursive: true });
}
for (const name of ['radixctl', 'radixd']) {
  rmSync(join(folder, name), { force: true });
  symlinkSync('radixrun', join(folder, name));
}
console.log(`Built ${join(folder, 'radixrun')}. radixctl and radixd beside it are links to it.`);
