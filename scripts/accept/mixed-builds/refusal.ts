// Two builds without a version of the protocol in common must say so, and must not strand each other's DVMs.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Daemon } from '../../../daemon/daemon.ts';
import type { Build, BuildPair } from './build.ts';

const HANG_MS = 60_000;
const listen = '127.0.0.1:0';

async function daemonOf({ library }: Build): Promise<typeof Daemon> {
  const loaded: { Daemon: typeof Daemon } = await import(pathToFileURL(library).href);
  return loaded.Daemon;
}

/** Whether a daemon of the second build gets VERSION_MISMATCH from the first. Any other failure to join is thrown. */
export async function isRefused([first, second]: BuildPair): Promise<boolean> {
  const root = await (await daemonOf(first)).start({ listen });
  try {
    const joiner = await (await daemonOf(second)).join({
      listen,
      secret: root.secret,
      contacts: [root.address],
    });
    await joiner.close();
    return false;
  } catch (error) {
    if ((error as { code?: string }).code === 'VERSION_MISMATCH') return true;
    throw error;
  } finally {
    await root.close();
  }
}

/** Starts a DVM of the first build, and stops it with the second. Returns what went wrong. */
export function tryStop([first, second]: BuildPair): string[] {
  const cwd = mkdtempSync(join(tmpdir(), 'radixrun-mixed-'));
  const radixctl = ({ commands }: Build, ...args: string[]): string[] => {
    const env = { ...process.env, XDG_STATE_HOME: cwd };
    const argv = [commands.radixctl, ...args, '--dvm', 'dvm'];
    const { status, stderr } = spawnSync(process.execPath, argv, {
      cwd,
      env,
      encoding: 'utf8',
      timeout: HANG_MS,
    });
    return status === 0 ? [] : [`radixctl ${args[0]} ended with ${status}: ${stderr}`];
  };
  try {
    const problems = [...radixctl(first, 'start', '--local-hosts', '2'), ...radixctl(second, 'stop')];
    if (problems.length > 0) radixctl(first, 'stop');
    return problems;
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
