// V8 compiles a function when it is first called, which would take a quarter of a launch's CPU time. Compiling all
// functions beforehand makes the compiled form so large that sending and loading it costs more than it saves.
// So the build runs small jobs on this machine, and keeps the functions that they called.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, parse } from 'node:path';
import { fileURLToPath } from 'node:url';
import { quoteWord } from '../../launcher/agents/shared/shell-words.ts';
import { messageOf } from '../../lib/errors.ts';

const RECORDER = fileURLToPath(new URL('recorder.cjs', import.meta.url));

/** With this radix, one daemon has both a parent and a child. */
const HOSTS = ['--local-hosts', '3', '--radix', '2'];
const PROGRAM = ['echo', 'warm'];

const LIMIT_MS = 60_000;

function record(folder: string, command: string, ...words: string[]): void {
  // The rest of the builder's environment is left out, since it may name a DVM or an allocation, or hold V8 flags.
  const env = { PATH: process.env.PATH, TMPDIR: folder, XDG_STATE_HOME: folder, RECORDINGS: folder };
  const args = ['--require', RECORDER, `dist/bin/${command}.cjs`, ...words];
  const { status, error, stderr } = spawnSync(process.execPath, args, {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
    timeout: LIMIT_MS,
    killSignal: 'SIGKILL',
  });
  if (status !== 0) throw error ?? new Error(`a trial of ${command} failed: ${String(stderr).trim()}`);
  keepFullest(folder);
}

/** Keeps each script's largest recording as its compiled form. A later trial starts from that, and adds to it. */
function keepFullest(folder: string): void {
  const recordings = readdirSync(folder)
    .filter((file) => /\.\d+$/.test(file))
    .map((file) => ({ name: parse(file).name, bytes: readFileSync(join(folder, file)) }))
    .sort((a, b) => a.bytes.length - b.bytes.length);
  if (recordings.length === 0) throw new Error('the trials left no record');
  for (const [name, bytes] of new Map(recordings.map(({ name, bytes }) => [name, bytes])))
    writeFileSync(`dist/bundle/${name}.v8`, bytes);
}

/**
 * Stand-ins for ssh and for the host's Node keep this on the machine, and `--transport ssh` keeps it on loopback. They
 * are in the checkout, because the temporary directory may not allow programs.
 */
function trySsh(folder: string): void {
  const [ssh, node] = ['dist/warm-ssh', 'dist/warm-node'];
  const script = (text: string): string => `#!/bin/sh\n${text}\n`;
  const recording = [process.execPath, '--require', RECORDER].map(quoteWord).join(' ');
  writeFileSync(ssh, script('exec /bin/sh -c "$2"'), { mode: 0o755 });
  writeFileSync(node, script(`exec ${recording} "$@"`), { mode: 0o755 });
  const reach = ['--ssh-agent', ssh, '--remote-node', node, '--transport', 'ssh'];
  try {
    record(folder, 'radixrun', ...reach, '--host', 'warm.invalid', ...PROGRAM);
  } finally {
    for (const path of [ssh, node]) rmSync(path);
  }
}

function tryLaunches(folder: string): void {
  record(folder, 'radixrun', ...PROGRAM);
  record(folder, 'radixrun', ...HOSTS, ...PROGRAM);
}

function tryDvm(folder: string): void {
  const dvm = ['--dvm', join(folder, 'contact')];
  record(folder, 'radixctl', 'start', ...dvm, ...HOSTS);
  try {
    record(folder, 'radixrun', ...dvm, ...PROGRAM);
  } finally {
    record(folder, 'radixctl', 'stop', ...dvm);
  }
}

/** A failed trial does not fail the build, since some machines can run no job, such as a sandbox without loopback. */
export function warm(): void {
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), 'radixrun-warm-'));
    trySsh(folder);
    tryLaunches(folder);
    tryDvm(folder);
  } catch (error) {
    console.error(`This build will start jobs a little more slowly, because ${messageOf(error)}`);
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}
