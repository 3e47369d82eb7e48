// How sources become one script, for the build and for the single executable.
import * as esbuild from 'esbuild';
import { lazyRequire } from './lazy-require.ts';

export const MINIFYING = { target: 'node20.19', minifyWhitespace: true, minifySyntax: true, lineLimit: 200 };

export const BUNDLING = {
  ...MINIFYING,
  bundle: true,
  platform: 'node',
  format: 'cjs',
  logLevel: 'error',
  // Optional native addons of ws, which a host does not have.
  external: ['bufferutil', 'utf-8-validate'],
  // The same msgpackr, without its streams and the search for its native addon.
  alias: { msgpackr: 'msgpackr/pack' },
  define: {
    // It is used only for `createRequire`, which takes a path too.
    'import.meta.url': 'importMetaUrl',
    'process.env.WS_NO_BUFFER_UTIL': '"1"',
    'process.env.WS_NO_UTF_8_VALIDATE': '"1"',
  },
} satisfies esbuild.BuildOptions;

/** Node's `performance` would load nine modules, for a clock that `process` has too. */
const CLOCK = 'const performance={now:()=>process.uptime()*1000};';

export const PROLOGUE = `'use strict';require=(${lazyRequire.toString()})(require);${CLOCK}`;

export async function bundled(options: esbuild.BuildOptions, source: string): Promise<string> {
  const { outputFiles } = await esbuild.build({ ...options, entryPoints: [source], write: false });
  return outputFiles[0]!.text.replace(/^#!.*\n/, '');
}
