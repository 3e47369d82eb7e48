import { execFile } from 'node:child_process';
import type { Environment } from './environment.ts';

export interface ToolOutput {
  readonly stdout: string;
  readonly stderr: string;
}

/**
 * Runs a program that only reports something, and gives what it printed, whatever its status. Undefined if it is not
 * on the PATH of `env`. It does not wait past `limitMs`, even for one that a broken driver keeps from dying.
 */
export function runTool(
  [name, ...args]: readonly [string, ...string[]],
  env: Environment,
  limitMs: number,
): Promise<ToolOutput | undefined> {
  return new Promise((resolve) => {
    const child = execFile(name, args, { env }, (error, stdout, stderr) => {
      clearTimeout(limit);
      resolve(error?.code === 'ENOENT' ? undefined : { stdout, stderr });
    });
    const limit = setTimeout(() => {
      child.kill('SIGKILL');
      resolve({ stdout: '', stderr: `no answer within ${limitMs / 1000} s` });
    }, limitMs);
  });
}
