// Builds dist/ from nothing. Run it through ready.js, from the package's root.
//
//   dist/<layer>/   the importable modules and their types, from tsc
//   dist/bin/       each <layer>/bin/NAME.ts as one CommonJS file, which starts far sooner than its modules
//   dist/bundle/    the daemon that the launcher sends to its hosts
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Script } from 'node:vm';
import * as esbuild from 'esbuild';

const LAUNCHED_DAEMONS = {
  daemon: 'daemon/launched/main.ts',
  'logging-daemon': 'daemon/launched/logging-main.ts',
  'dvm-daemon': 'daemon/dvm/main.ts',
};

const BUNDLING = {
  bundle: true,
  platform: 'node',
  format: 'cjs',
  target: 'node20.19',
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  logLevel: 'error',
  // Optional native addons of ws and msgpackr, which a host does not have.
  external: ['bufferutil', 'utf-8-validate', 'msgpackr-extract'],
  define: {
    'import.meta.url': 'importMetaUrl',
    'process.env.WS_NO_BUFFER_UTIL': '"1"',
    'process.env.WS_NO_UTF_8_VALIDATE': '"1"',
    'process.env.MSGPACKR_NATIVE_ACCELERATION_DISABLED': '"true"',
  },
};

function commandSources() {
  return ['daemon/bin', 'launcher/bin']
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder).map((name) => `${folder}/${name}`));
}

async function bundleCommand(source) {
  const outfile = `dist/bin/${basename(source, '.ts')}.cjs`;
  const js = `'use strict';const importMetaUrl=require('node:url').pathToFileURL(__filename).href;`;
  // Few runs need these, and a command would have to parse them at every start.
  const external = [...BUNDLING.external, 'yargs', 'pino', 'prom-client'];
  await esbuild.build({ ...BUNDLING, external, entryPoints: [source], outfile, banner: { js } });
  chmodSync(outfile, 0o755);
}

/** A script whose value is a function from `require` to the entry's exports, and V8's compiled form of it. */
async function bundleLaunchedDaemon([name, source]) {
  const outfile = `dist/bundle/${name}.cjs`;
  await esbuild.build({
    ...BUNDLING,
    entryPoints: [source],
    outfile,
    banner: {
      js: `(function(require){'use strict';const module={exports:{}},importMetaUrl='file:///radixd';`,
    },
    footer: { js: 'return module.exports})' },
  });
  // Only the top level is compiled. Compiling every function makes this five times as large, and sending and
  // loading that costs a host more than it saves.
  const script = new Script(readFileSync(outfile, 'utf8'), { filename: 'radixd' });
  writeFileSync(`dist/bundle/${name}.v8`, script.createCachedData());
}

export async function build() {
  rmSync('dist', { recursive: true, force: true });
  // `npm run check` checks the types.
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--noCheck'], {
    stdio: ['ignore', 2, 2],
  });
  await Promise.all([
    ...Object.entries(LAUNCHED_DAEMONS).map(bundleLaunchedDaemon),
    ...commandSources().map(bundleCommand),
  ]);
}
