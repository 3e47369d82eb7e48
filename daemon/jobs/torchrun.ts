// What a rank that was written for PyTorch's torchrun expects of its launcher.

import { readFileSync, statSync } from 'node:fs';
import type { Exit } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch } from '../../lib/jobs/host/machine.ts';
import * as v from '../../lib/valibot.ts';
import { bytesOf } from '../os-text.ts';
import { PROCESS_LIMITS } from './limits.ts';

/** Set only if the rank would not inherit them. torchrun leaves the first alone, and the second has other users. */
export const TORCHRUN_DEFAULTS = { TORCH_NCCL_ASYNC_ERROR_HANDLING: '1', ROLE_NAME: 'default' };

/** What PyTorch's `@record` writes. A handler of the user's own may give only a text. */
const ERROR_FILE = v.object({
  message: v.union([v.string(), v.object({ extraInfo: v.object({ py_callstack: v.string() }) })]),
});

/** A task has no peers, and a program that saw these would wait for them. */
export function torchrunVariables(
  job: JobInfo,
  { rank, size, localRank, localSize, group, attempt }: Launch,
  attemptDirectory: string,
): Record<string, string | number> {
  if (!group) return {};
  const { onFailure, maxRestarts, retries } = job.spec.policy;
  return {
    RANK: rank,
    WORLD_SIZE: size,
    LOCAL_RANK: localRank,
    LOCAL_WORLD_SIZE: localSize,
    GROUP_RANK: group.rank,
    GROUP_WORLD_SIZE: group.size,
    ROLE_RANK: rank,
    ROLE_WORLD_SIZE: size,
    MASTER_ADDR: group.endpoint.address,
    MASTER_PORT: group.endpoint.port,
    // By this one PyTorch and Lightning know that all ranks have been started for them.
    TORCHELASTIC_RUN_ID: `radixrun-${job.id}`,
    TORCHELASTIC_RESTART_COUNT: attempt - 1,
    TORCHELASTIC_MAX_RESTARTS: onFailure === 'abort' || onFailure === 'continue' ? 0 : maxRestarts + retries,
    // Rank 0 must serve the store. With an inherited `True`, all ranks would wait for one that nobody serves.
    TORCHELASTIC_USE_AGENT_STORE: 'False',
    TORCHELASTIC_ERROR_FILE: errorFileIn(attemptDirectory),
  };
}

/** Undefined if the attempt has left no error file, or one that cannot be understood. */
export function recordedException(attemptDirectory: string): Exit['exception'] {
  try {
    const path = bytesOf(errorFileIn(attemptDirectory));
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > PROCESS_LIMITS.errorFileBytes) return undefined;
    const { message } = v.parse(ERROR_FILE, JSON.parse(readFileSync(path, 'utf8')));
    const text = typeof message === 'string' ? message : message.extraInfo.py_callstack;
    // The time inside the file is in whole seconds, in which the rank's peers have failed too.
    return { traceback: endOf(text.trimEnd()), time: stats.mtimeMs };
  } catch {
    return undefined;
  }
}

function errorFileIn(attemptDirectory: string): string {
  return `${attemptDirectory}/torchelastic-error.json`;
}

/** The exception and its nearest callers come last. */
function endOf(traceback: string): string {
  const bytes = Buffer.from(traceback);
  if (bytes.length <= PROCESS_LIMITS.tracebackBytes) return bytes.toString();
  const end = bytes.subarray(-PROCESS_LIMITS.tracebackBytes).toString();
  return `…\n${end.slice(end.indexOf('\n') + 1)}`;
}
