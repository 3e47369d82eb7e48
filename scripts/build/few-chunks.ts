import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type * as esbuild from 'esbuild';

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
