// The files in dist/bundle. The single executable has its own version of this module: see scripts/build/executable.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

let folder: string | undefined;

export function readBundleFile(name: string): { readonly path: string; readonly bytes: Buffer } {
  folder ??= dirname(createRequire(import.meta.url).resolve('#bundle/loader.cjs'));
  const path = join(folder, name);
  return { path, bytes: readFileSync(path) };
}
