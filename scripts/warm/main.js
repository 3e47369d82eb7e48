// V8 compiles a function when it is first called, and that was a quarter of a launch's CPU time. Compiling all
// functions beforehand makes the compiled form so large that sending and loading it costs more than it saves.
// So the build runs a small job on this machine, and keeps the functions that the job called.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const RECORDER = fileURLToPath(new URL('recorder.cjs', import.meta.url));

/** With this radix, one daemon has both a parent and a child. */
const JOB = ['--local-hosts', '3', '--radix', '2', 'echo', 'warm'];

const LIMIT_MS = 60_000;

function record(folder) {
  // Nothing else of the builder's environment: it may name a DVM or an allocation, or hold V8 flags.
  const env = { PATH: process.env.PATH, TMPDIR: folder, RECORDINGS: folder };
  const args = ['--require', RECORDER, 'dist/bin/radixrun.cjs', ...JOB];
  const options = { env, stdio: ['ignore', 'ignore', 'pipe'], timeout: LIMIT_MS, killSignal: 'SIGKILL' };
  const { status, error, stderr } = spawnSync(process.execPath, args, options);
  if (status !== 0) throw error ?? new Error(`a trial job failed: ${String(stderr).trim()}`);
}

function keepFullest(folder, name) {
  const [fullest] = readdirSync(folder)
    .filter((file) => file.startsWith(`${name}.`))
    .map((file) => readFileSync(join(folder, file)))
    .sort((a, b) => b.length - a.length);
  if (!fullest) throw new Error(`a trial job left no record of ${name}`);
  writeFileSync(`dist/bundle/${name}.v8`, fullest);
}

/** Where no job can run, as in a sandbox without loopback, the build is whole all the same. */
export function warm() {
  let folder;
  try {
    folder = mkdtempSync(join(tmpdir(), 'radixrun-warm-'));
    record(folder);
    for (const name of ['radixrun', 'daemon']) keepFullest(folder, name);
  } catch (error) {
    console.error(`This build will start jobs a little more slowly, because ${error.message}`);
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}
