import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expectThat, Hang } from './comparison.ts';

const running = new Set<ChildProcess>();
const scratchFolders: string[] = [];

process.once('exit', () => {
  running.forEach(stop);
  for (const folder of scratchFolders) rmSync(folder, { recursive: true, force: true });
});

export function inPackage(path: string): string {
  return fileURLToPath(new URL(`../../../${path}`, import.meta.url));
}

export const RADIXRUN = inPackage('dist/bin/radixrun.cjs');
export const RADIXCTL = inPackage('dist/bin/radixctl.cjs');

export function findProgram(name: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** A directory that is removed when the benchmark exits. */
export function scratch(parent = tmpdir()): string {
  const folder = mkdtempSync(join(parent, 'radixrun-bench-'));
  scratchFolders.push(folder);
  return folder;
}

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}

/** Starts a command in a process group of its own, so that `stop` ends its ssh clients too. */
export function start(
  [program = '', ...args]: readonly string[],
  stdout: number | 'pipe' = 'pipe',
): ChildProcess {
  const child = spawn(program, args, { stdio: ['ignore', stdout, 'pipe'], detached: true });
  running.add(child);
  return child.once('close', () => running.delete(child));
}

export function stop({ pid }: ChildProcess): void {
  if (pid) signalProcess(-pid, 'SIGKILL');
}

export interface RunOptions {
  readonly limitMs?: number;
  /** A descriptor for standard output, which is then not collected. */
  readonly stdout?: number;
}

/** Runs a command that must succeed. */
export async function run(
  argv: readonly string[],
  { limitMs = 20_000, stdout }: RunOptions = {},
): Promise<{ ms: number; stdout: string }> {
  const startMs = performance.now();
  const child = start(argv, stdout);
  const text = { stdout: '', stderr: '' };
  child.stdout?.on('data', (chunk) => (text.stdout += chunk));
  child.stderr?.on('data', (chunk) => (text.stderr += chunk));
  let hung = false;
  const limit = setTimeout(() => {
    hung = true;
    stop(child);
  }, limitMs);
  const [status] = await once(child, 'close').finally(() => clearTimeout(limit));
  if (hung) throw new Hang();
  expectThat(status === 0, `${argv[0]} exited ${status}: ${text.stderr}`);
  return { ms: performance.now() - startMs, stdout: text.stdout };
}
