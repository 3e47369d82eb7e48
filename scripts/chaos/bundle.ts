import { join, parse } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const ADDONS = ['bufferutil', 'utf-8-validate', 'msgpackr-extract'];

/** Makes one file of a program, which starts several times sooner than its modules. Returns its path in `dir`. */
export function bundleInto(dir: string, entry: URL): string {
  const source = fileURLToPath(entry);
  const outfile = join(dir, `${parse(source).name}.cjs`);
  buildSync({
    entryPoints: [source],
    outfile,
    bundle: true,
    platform: 'node',
    external: ADDONS,
    logLevel: 'error',
  });
  return outfile;
}
