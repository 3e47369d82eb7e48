import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

/** The absolute path of a file in this repository. */
export function inRepository(path: string) {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

/** The built commands, as `npm run build` leaves them. */
export const radixrun = inRepository('dist/bin/radixrun.cjs');
export const radixd = inRepository('dist/bin/radixd.cjs');

/** An empty folder that is removed when the test ends. Test hosts see it too. */
export function scratchDir() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'radixrun-test-')));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}
