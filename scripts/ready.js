// Makes a checkout ready to run: installs what is missing and builds what is stale.
// This is the only script in JavaScript, because it runs before a compiler is installed. For the same reason it
// imports only Node's own modules. tsc checks it through its JSDoc.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const STAMP = 'dist/.built-from';
const SETTINGS = ['package.json', 'package-lock.json', 'tsconfig.json'];

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));

/**
 * Runs a step. Its output goes to standard error, which keeps that of `npm run -s sim` and its like clean.
 * @param {string} command
 * @param {string[]} args
 */
function run(command, ...args) {
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) throw new Error(`${command} ${args[0]} failed${error ? `: ${error.message}` : ''}`);
}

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
  run('npm', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--global=false');
}

/** It hashes the files' contents, because a checkout or a copy changes their times freely. */
function sourceDigest() {
  /** @type {string[]} */
  const folders = readJson('tsconfig.json').include;
  const sources = folders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => `${folder}/${name}`),
    )
    .filter((path) => statSync(path).isFile());
  const hash = createHash('sha256').update(process.version);
  for (const path of [...SETTINGS, ...sources.sort()]) hash.update(`\0${path}\0`).update(readFileSync(path));
  return hash.digest('hex');
}

function build() {
  console.error('Building...');
  rmSync('dist', { recursive: true, force: true });
  // This compiles the other scripts too. `npm run check` checks the types.
  run(process.execPath, 'node_modules/typescript/bin/tsc', '--noCheck');
  run(process.execPath, 'dist/scripts/build/main.js');
}

try {
  process.chdir(fileURLToPath(new URL('..', import.meta.url)));
  if (!isInstalled()) install();
  const digest = sourceDigest();
  if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== digest) {
    build();
    writeFileSync(STAMP, digest);
  }
} catch (error) {
  console.error(`Could not build radixrun: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
