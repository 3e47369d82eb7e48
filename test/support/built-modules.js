// Tests import the sources by their paths, and get the compiled modules in dist/, which Node loads by itself. Vitest
// would transform hundreds of files again, and make each use of an import a call, which slows the simulator.
import { readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const COMPILED_FOLDERS = JSON.parse(readFileSync(resolve(ROOT, 'tsconfig.json'), 'utf8')).include;

/** What Vitest must leave to Node. */
export const BUILT = new RegExp(`/dist/(${COMPILED_FOLDERS.join('|')})/`);

const folderOf = (path) => relative(ROOT, path).split('/')[0];

/** A test that mocks a module keeps the sources, since Vitest can only replace what it loads itself. */
export const builtModules = {
  name: 'built modules',
  enforce: 'pre',
  resolveId(specifier, importer) {
    if (!importer || folderOf(importer) !== 'test' || !/^[./].*\.ts$/.test(specifier)) return undefined;
    const source = resolve(dirname(importer), specifier);
    if (!COMPILED_FOLDERS.includes(folderOf(source))) return undefined;
    if (readFileSync(importer, 'utf8').includes('vi.mock(')) return undefined;
    return resolve(ROOT, 'dist', relative(ROOT, source).replace(/\.ts$/, '.js'));
  },
};
