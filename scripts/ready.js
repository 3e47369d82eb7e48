// Makes a checkout ready to run: installs what is missing and builds what is stale.
// It imports only Node's own modules at the top, because it may run before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const STAMP = 'dist/.built-from';
const SETTINGS = [
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'scripts/build.js',
  'scripts/lazy-require.js',
  'scripts/warm/main.js',
  'scripts/warm/recorder.cjs',
];

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

function isInstalled() {
  const { dependencies, devDependencies } = readJson('package.json');
  const locked = readJson('package-lock.json').packages;
  return Object.keys({ ...dependencies, ...devDependencies }).every((name) => {
    const manifest = `node_modules/${name}/package.json`;
    return existsSync(manifest) && readJson(manifest).version === locked[`node_modules/${name}`]?.version;
  });
}

function install() {
  console.error('Installing dependencies...');
  // Without --ignore-scripts, npm would run this file again as `prepare`.
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--global=false'];
  const { status, error } = spawnSync('npm', args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) throw new Error(`npm ci failed${error ? `: ${error.message}` : ''}`);
}

/** Contents, not times: a checkout or a copy changes times freely. */
function sourceDigest() {
  const sources = readJson('tsconfig.json')
    .include.filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => `${folder}/${name}`),
    )
    .filter((path) => statSync(path).isFile());
  const hash = createHash('sha256').update(process.version);
  for (const path of [...SETTINGS, ...sources.sort()]) hash.update(`\0${path}\0`).update(readFileSync(path));
  return hash.digest('hex');
}

try {
  process.chdir(fileURLToPath(new URL('..', import.meta.url)));
  if (!isInstalled()) install();
  const digest = sourceDigest();
  if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== digest) {
    console.error('Building...');
    const { build } = await import('./build.js');
    await build();
    writeFileSync(STAMP, digest);
  }
} catch (error) {
  console.error(`Could not build radixrun: ${error.message}`);
  process.exitCode = 1;
}
