// Makes the library cheaper to import. Each module that Node loads costs time, and its text stays in the heap. A few
// hundred kilobytes there can halve the rate of large messages: see "Where the time goes" in docs/performance.md.
import { writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import * as esbuild from 'esbuild';

/**
 * Each of these compiled modules is replaced by a bundle of itself and those of its imports that match. What is merged
 * can still be imported by itself, as a second copy, so it must have no state and no class that `instanceof` tests.
 */
const MERGED = {
  'dist/lib/valibot.js': /^valibot$/,
  'dist/lib/overlay/engine.js': /^dist\/lib\/overlay\/(core|notifier|link|consensus|messaging|fence)\b/,
};

async function merge(entry: string, isMerged: RegExp): Promise<void> {
  const leaveTheRest: esbuild.Plugin = {
    name: 'leave the rest',
    setup(build) {
      build.onResolve({ filter: /./ }, ({ path, resolveDir, kind }) => {
        const isFile = path.startsWith('.');
        const target = isFile ? relative('.', join(resolveDir, path)) : path;
        if (kind === 'entry-point' || isMerged.test(target)) return undefined;
        return { path: isFile ? `./${relative(dirname(entry), target)}` : path, external: true };
      });
    },
  };
  const { outputFiles } = await esbuild.build({
    entryPoints: [resolve(entry)],
    bundle: true,
    platform: 'node',
    format: 'esm',
    minifyWhitespace: true,
    lineLimit: 200,
    write: false,
    logLevel: 'error',
    plugins: [leaveTheRest],
  });
  writeFileSync(entry, outputFiles[0]!.contents);
}

export async function mergeModules(): Promise<void> {
  for (const [entry, isMerged] of Object.entries(MERGED)) await merge(entry, isMerged);
}
