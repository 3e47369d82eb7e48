// The files in dist/bundle. The single executable has its own version of this module: see scripts/build/executable.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

let folder: string | undefined;

function pathOf(name: string): string {
  folder ??= dirname(createRequire(import.meta.url).resolve('#bundle/loader.cjs'));
  return join(folder, name);
}

export function readBundleFile(name: string): { readonly path: string; readonly bytes: Buffer } {
  const path = pathOf(name);
  return { path, bytes: readFileSync(path) };
}

/** The first words with which this process's own executable is the radixctl that belongs to it. */
export function radixctlCommand(): [name: string, ...args: string[]] {
  return [process.execPath, pathOf('../bin/radixctl.cjs')];
}
