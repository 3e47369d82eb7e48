// Each release has a folder here, named by its version. The folder holds programs that were written against that
// release, and names.txt, the list of its public names. Nothing in it is ever edited: when one of them fails, a
// user's program would fail too, so the product is what has to change.
//
// To pin a release:
//   1. Make its folder, with a tsconfig.json and programs for what is new. A program checks its own results, and
//      prints "ok" at its end.
//   2. Write its names: npm run -s surface -- --names > test/released/VERSION/names.txt
//   3. Add it to the list below, with the digest that the failing test shows.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inRepository } from '../support/files.ts';

export const RELEASES = [
  {
    version: '0.1.0',
    commit: '7ee3f92',
    digest: '0c75b41a72b435a84986ad7e61373d10ab6109321ba647f2ec6f6ba6f9787e55',
  },
];

export const folderOf = (version: string) => inRepository(`test/released/${version}`);

/** The SHA-256 of the names and the contents of a folder's files. */
export function digestOf(folder: string) {
  const hash = createHash('sha256');
  for (const name of readdirSync(folder).sort())
    hash.update(`\0${name}\0`).update(readFileSync(join(folder, name)));
  return hash.digest('hex');
}
