// Every daemon applies a spec, so one that would break the controller must never reach the log.

import { OverlayError } from '../errors.ts';
import { encodePayload } from '../overlay/wire/payload.ts';
import { sharesFreshDirectory } from './controller/state.ts';
import { JOB_LIMITS } from './limits.ts';
import type { JobSpec } from './spec.ts';

function need(condition: boolean, message: string): void {
  if (!condition) throw new OverlayError('BAD_ARGUMENT', message);
}

function atMost(amount: number, limit: number, what: string): void {
  if (amount > limit) throw new OverlayError('TOO_LARGE', `a job can have ${limit} ${what}, not ${amount}`);
}

function isCount(value: number, below = Infinity): boolean {
  return Number.isSafeInteger(value) && value >= 0 && value < below;
}

/** Throws BAD_ARGUMENT or TOO_LARGE. */
export function checkSpec(spec: JobSpec): void {
  const { work } = spec;
  const size = work.kind === 'ranks' ? work.ranks.length : work.commands.length;
  atMost(size, JOB_LIMITS.maxRanks, work.kind);
  checkPrograms(spec);
  checkPlacement(spec);
  checkPolicy(spec, size);
  checkPreload(spec);
  need(
    typeof spec.stdin !== 'number' || isCount(spec.stdin, size),
    `there is no rank ${spec.stdin} to read input`,
  );
  need(work.kind === 'ranks' || spec.stdin === 'none', 'tasks cannot read standard input');
  atMost(encodePayload(spec).length, JOB_LIMITS.maxSpecBytes, 'bytes of commands, environment and placement');
}

function checkPrograms({ programs, work }: JobSpec): void {
  need(programs.length > 0, 'a job needs a program');
  for (const { argv, env } of programs) {
    need((argv[0] ?? '') !== '', 'the name of a program cannot be empty');
    need(
      ![...argv, ...env.flat()].some((text) => text.includes('\0')),
      'arguments and variables cannot hold a NUL',
    );
    for (const [name] of env) need(/^[^=]+$/.test(name), `"${name}" cannot be the name of a variable`);
  }
  if (work.kind === 'tasks')
    need(!work.commands.some((text) => text?.includes('\0')), 'a task cannot hold a NUL');
}

function checkPlacement({ hosts, programs, work, policy }: JobSpec): void {
  need(hosts.length > 0, 'a job needs a host');
  need(
    new Set(hosts.map(({ daemon }) => daemon)).size === hosts.length,
    'each host needs a daemon of its own',
  );
  for (const { name, daemon, slots } of hosts)
    need(isCount(daemon) && isCount(slots), `host ${name} is malformed`);
  if (work.kind === 'tasks') {
    const fits = hosts.some(
      ({ slots, memoryBytes = Infinity }) => slots > 0 && memoryBytes >= policy.memoryBytes,
    );
    return need(fits, 'no host has a slot with enough memory for a task');
  }
  need(work.ranks.length > 0, 'a job needs a rank');
  const placed = work.ranks.every(
    ({ host, program }) => isCount(host, hosts.length) && isCount(program, programs.length),
  );
  need(placed, 'each rank needs a host and a program of its job');
}

function checkPolicy(spec: JobSpec, size: number): void {
  const { policy, work } = spec;
  const { success, minRanks, onFailure } = policy;
  for (const name of [
    'graceMs',
    'timeoutMs',
    'rankTimeoutMs',
    'backoffMs',
    'hostWaitMs',
    'memoryBytes',
  ] as const) {
    need(Number.isFinite(policy[name]) && policy[name] >= 0, `${name} must be 0 or more`);
  }
  need(isCount(policy.maxRestarts) && isCount(policy.retries), 'restarts and retries must be whole numbers');
  need(policy.memoryFactor >= 1, 'the memory factor must be 1 or more');
  need(
    typeof success !== 'number' || isCount(success, size),
    `there is no rank ${success} to decide success`,
  );
  if (minRanks !== null) {
    need(onFailure === 'restart-all', 'only the policy restart-all can shrink a job');
    need(minRanks > 0 && isCount(minRanks, size + 1), `the least number of ranks must be from 1 to ${size}`);
  }
  if (work.kind === 'tasks') {
    need(onFailure !== 'restart-all', 'tasks do not start again all together');
    need(success === 'all', 'a task list succeeds only if all its tasks do');
  }
  need(
    !sharesFreshDirectory(spec) || onFailure !== 'restart' || (work.kind === 'ranks' && size === 1),
    'a fresh directory needs {rank} in its path, unless all ranks start again together',
  );
}

function checkPreload({ preload, programs }: JobSpec): void {
  atMost(preload.length, JOB_LIMITS.maxPreloadFiles, 'preloaded files');
  const bytes = preload.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  atMost(bytes, JOB_LIMITS.maxPreloadBytes, 'preloaded bytes');
  const names = new Set<string>();
  for (const { name } of preload) {
    const inside = name.split('/').every((part) => part !== '' && part !== '..' && !part.includes('\0'));
    need(inside, `the preloaded file "${name}" needs a relative name without ..`);
    need(!names.has(name), `two preloaded files are named ${name}`);
    names.add(name);
  }
  for (const { argv, preloaded } of programs) {
    need(!preloaded || names.has(argv[0] ?? ''), `${argv[0]} is not among the preloaded files`);
  }
}
