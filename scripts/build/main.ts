// The second half of the build. ready.js runs it from the package's root, after tsc has compiled each folder.
//
//   dist/bin/       the commands
//   dist/bundle/    radixrun, radixctl and the daemons that a launcher sends to its hosts, as a few scripts
//                   with V8's compiled form of each, which start far sooner than their modules
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { runInThisContext, Script } from 'node:vm';
import * as esbuild from 'esbuild';
import { BUNDLING, bundled, MINIFYING, PROLOGUE } from './bundling.ts';
import { chunkNamer, fewChunks } from './chunks.ts';
import { mergeModules } from './merge.ts';
import { runCommand } from './run-command.ts';
import { warm } from './warm.ts';

const COMMANDS = { radixrun: 'launcher/cli/main.ts', radixctl: 'launcher/ctl/main.ts' };

const LAUNCHED_DAEMONS = {
  daemon: 'daemon/launched/main.ts',
  'logging-daemon': 'daemon/launched/logging-main.ts',
  'dvm-daemon': 'daemon/dvm/main.ts',
};

const INLINE_PROGRAMS = { loader: 'daemon/launched/loader.ts', bridge: 'daemon/tunnel/bridge.ts' };

/** Few runs need these, and a command would have to load them at every start. */
const COMMAND_BUNDLING = { ...BUNDLING, external: [...BUNDLING.external, 'yargs', 'pino', 'prom-client'] };

const NODE_BUILD = '[process.platform,process.arch,Object.values(process.versions)].join()';
/**
 * Code that tells whether a compiled form may be used. V8's own check is not enough: Node 20.19 accepts the form of
 * 20.20.2, and then crashes.
 */
const IS_BUILDERS_NODE = `${NODE_BUILD}===${JSON.stringify(runInThisContext(NODE_BUILD))}`;

function writeCommand(name: string, text: string): void {
  writeFileSync(`dist/bin/${name}.cjs`, `#!/usr/bin/env node\n'use strict';\n${text}`, { mode: 0o755 });
}

/** The compiled form holds only the top level until `warm` adds to it. */
function writeScript(name: string, text: string): void {
  writeFileSync(`dist/bundle/${name}.cjs`, text);
  writeFileSync(`dist/bundle/${name}.v8`, new Script(text).createCachedData());
}

/** radixd is started once and lives long, so it gains nothing from a compiled form. */
async function bundleRadixd(): Promise<void> {
  const code = await bundled(COMMAND_BUNDLING, 'daemon/bin/radixd.ts');
  writeCommand('radixd', `const importMetaUrl = __filename;\n${code}`);
}

/** Each `import()` of the source begins a script of its own, so a run reads and restores only the code that it needs. */
async function bundleCommand([name, main]: [string, string]): Promise<void> {
  const { outputFiles, metafile } = await esbuild.build({
    ...COMMAND_BUNDLING,
    entryPoints: [`launcher/bin/${name}.ts`],
    format: 'esm',
    splitting: true,
    plugins: [fewChunks(main)],
    outdir: 'dist/bundle',
    chunkNames: `${name}-[hash]`,
    metafile: true,
    write: false,
  });
  const renamed = chunkNamer(name, metafile);
  for (const { path, text } of outputFiles) {
    const { code } = await esbuild.transform(text.replace(/^#!.*\n/, ''), { ...MINIFYING, format: 'cjs' });
    // A `vm.Script` cannot use `import()`, so the command that starts it passes in its own.
    const body = renamed(code).replaceAll(/\bimport\(/g, 'importModule(');
    writeScript(
      renamed(basename(path, '.js')),
      `(function(module,require,importMetaUrl,importModule){${PROLOGUE}${body}})`,
    );
  }
  writeCommand(
    name,
    `(${runCommand.toString()})('./${name}.js', __filename, require, (name) => import(name), ${IS_BUILDERS_NODE});\n`,
  );
}

/** A script whose value is a function from `require` to the entry's exports. */
async function bundleLaunchedDaemon([name, source]: [string, string]): Promise<void> {
  const head = `(function(require){${PROLOGUE}const module={exports:{}},importMetaUrl='file:///radixd';`;
  writeScript(name, `${head}\n${await bundled(BUNDLING, source)}return module.exports})`);
}

/**
 * Such a program must be one line, because it is sent as one word of a shell command. Template literals are turned off,
 * since esbuild would write a string's `\n` into one as a real line break.
 */
async function bundleInline([name, source]: [string, string]): Promise<void> {
  const options = { ...BUNDLING, minify: true, lineLimit: 0, supported: { 'template-literal': false } };
  const code = await bundled(options, source);
  // The function keeps its names, and with them the secret, out of the global scope.
  writeFileSync(`dist/bundle/${name}.cjs`, `(isBuildersNode=>{${code.trim()}})(${IS_BUILDERS_NODE})`);
}

for (const folder of ['dist/bin', 'dist/bundle']) mkdirSync(folder, { recursive: true });
await Promise.all([
  ...Object.entries(LAUNCHED_DAEMONS).map(bundleLaunchedDaemon),
  ...Object.entries(COMMANDS).map(bundleCommand),
  bundleRadixd(),
  ...Object.entries(INLINE_PROGRAMS).map(bundleInline),
  mergeModules(),
]);
warm();
