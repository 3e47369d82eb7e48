import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import type * as esbuild from 'esbuild';
import { assert } from '../../lib/errors.ts';

/**
 * esbuild makes a chunk for each set of `import()`s that share some code, even if the command's `main` has loaded that
 * code already. This makes each of them import `main`, so that all of it is one chunk and not twenty.
 */
export function fewChunks(main: string): esbuild.Plugin {
  return {
    name: 'few chunks',
    setup(build) {
      build.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, resolveDir, path }) =>
        kind === 'dynamic-import' ? { path: resolve(resolveDir, path), pluginData: 'lazy' } : undefined,
      );
      build.onLoad({ filter: /\.ts$/ }, ({ path, pluginData }) => {
        if (pluginData !== 'lazy') return undefined;
        return {
          contents: `${readFileSync(path, 'utf8')}import ${JSON.stringify(resolve(main))};`,
          loader: 'ts',
        };
      });
    },
  };
}

/**
 * Returns a function that replaces esbuild's names for chunks in a text. Those hold a hash of where the dependencies lie,
 * which differs between builds. A chunk is named after its last source file instead.
 */
export function chunkNamer(command: string, { outputs }: esbuild.Metafile): (text: string) => string {
  const names = Object.entries(outputs).map(([path, { inputs }]) => {
    const source = Object.keys(inputs).findLast((input) => input.endsWith('.ts')) ?? 'helpers.ts';
    return [basename(path, '.js'), `${command}-${source.slice(0, -3).replaceAll('/', '-')}`] as const;
  });
  const chunks = names.filter(([old]) => old !== command);
  assert(new Set(chunks.map(([, name]) => name)).size === chunks.length, 'each chunk has a name of its own');
  return (text) => chunks.reduce((result, [old, name]) => result.replaceAll(old, name), text);
}
