// A step that asks for no generic resources (GRES), such as GPUs, gets a copy of its job's request. A request by the
// task then gives the daemon one task's GPUs, and one for the whole job cannot be met on a part of its nodes. So a
// step asks for exactly what the job has on its nodes.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { parseHostList } from '../../hosts/names.ts';
import { LAUNCHER_LIMITS } from '../../limits.ts';
import { AGENT_LIMITS } from '../limits.ts';

/** The value of `--gres` for each node of the job. It is empty if scontrol does not tell. */
export async function readShares({
  SLURM_JOB_ID: job = '',
}: NodeJS.ProcessEnv): Promise<Map<string, string>> {
  const limits = { timeout: AGENT_LIMITS.scontrolMs, maxBuffer: LAUNCHER_LIMITS.maxTextFileBytes };
  try {
    const args = ['--details', '--oneliner', 'show', 'job', job];
    return parseShares((await promisify(execFile)('scontrol', args, limits)).stdout, job);
  } catch {
    return new Map();
  }
}

/** The text has a line for each job of an array, with parts like `Nodes=n[1-2] CPU_IDs=0-3 Mem=8 GRES=gpu:2(IDX:0,3)`. */
export function parseShares(text: string, job: string): Map<string, string> {
  const line = text.split('\n').find((each) => each.startsWith(`JobId=${job} `)) ?? '';
  const shares = new Map<string, string>();
  for (const [, nodes = '', gres = ''] of line.matchAll(/ Nodes=(\S+) CPU_IDs=\S* Mem=\S* GRES=(\S*)/g)) {
    const share = gres.replace(/\(CNT:(\w+)\)/g, ':$1').replace(/\([^)]*\)/g, '');
    for (const { name } of parseHostList(nodes)) shares.set(name, share || 'none');
  }
  return shares;
}
