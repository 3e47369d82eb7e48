// The whole schema of a spec: its fields, its limits, and the rules that span several fields. Every daemon
// applies a spec, so one that would break the controller must never reach the job log.

import { OverlayError } from '../../errors.ts';
import { encodePayload } from '../../overlay/wire/payload.ts';
import * as v from '../../valibot.ts';
import { describeIssue, FIRST_ISSUE, type Schema } from '../../validation.ts';
import { JOB_LIMITS } from '../limits.ts';
import { ranksForGpus, sharesFreshDirectory } from './policy.ts';
import { type JobSpec, sizeOf, specFields } from './spec.ts';

/** Returns a sentence that says what is wrong with a spec, or undefined if nothing is. */
type Rule = (spec: JobSpec) => string | undefined;

function need(message: string, holds: (spec: JobSpec) => boolean): Rule {
  return (spec) => (holds(spec) ? undefined : message);
}

function excess(amount: number, limit: number, what: string): string | undefined {
  return amount > limit ? `a job can have ${limit} ${what}, not ${amount}` : undefined;
}

function isIndex(value: number, length: number): boolean {
  return Number.isInteger(value) && value >= 0 && value < length;
}

function namesRank(field: (spec: JobSpec) => number | string, purpose: string): Rule {
  return (spec) => {
    const rank = field(spec);
    const exists = typeof rank !== 'number' || isIndex(rank, sizeOf(spec.work));
    return exists ? undefined : `there is no rank ${rank} to ${purpose}`;
  };
}

function total<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}

const SIZE_RULES: readonly Rule[] = [
  // Tasks that are numbered from 1 leave the first entry empty.
  ({ work }) =>
    excess(
      sizeOf(work) - Number(work.kind === 'tasks' && work.commands[0] === null),
      JOB_LIMITS.maxRanks,
      work.kind,
    ),
  ({ preload }) => excess(preload.length, JOB_LIMITS.maxPreloadFiles, 'preloaded files'),
  ({ preload }) =>
    excess(
      total(preload, (file) => file.sizeBytes),
      JOB_LIMITS.maxPreloadBytes,
      'preloaded bytes',
    ),
  // A DVM makes an entry for each of a task list's slots when it places the job.
  ({ work, hosts, sharing }) =>
    work.kind === 'tasks' && sharing
      ? excess(
          total(hosts, (host) => host.slots),
          JOB_LIMITS.maxRanks,
          'slots',
        )
      : undefined,
];

const PROGRAM_RULES: readonly Rule[] = [
  need('a job needs a program', ({ programs }) => programs.length > 0),
  need('the name of a program cannot be empty', ({ programs }) => programs.every(({ argv }) => argv[0])),
  need('arguments and variables cannot hold a NUL', ({ programs }) =>
    programs.every(({ argv, env }) => ![...argv, ...env.flat()].some((text) => text.includes('\0'))),
  ),
  ({ programs }) => {
    const bad = programs.flatMap(({ env }) => env).find(([name]) => name === '' || name.includes('='));
    return bad && `"${bad[0]}" cannot be the name of a variable`;
  },
  need(
    'a task cannot hold a NUL',
    ({ work }) => work.kind === 'ranks' || !work.commands.some((command) => String(command).includes('\0')),
  ),
];

const PLACEMENT_RULES: readonly Rule[] = [
  need('a job needs a host', ({ hosts }) => hosts.length > 0),
  need(
    'each host needs a daemon of its own',
    ({ hosts }) => new Set(hosts.map(({ daemon }) => daemon)).size === hosts.length,
  ),
  need(
    'no host has a slot with enough memory for a task',
    ({ work, hosts, policy }) =>
      work.kind === 'ranks' ||
      hosts.some(({ slots, memoryBytes = Infinity }) => slots > 0 && memoryBytes >= policy.memoryBytes),
  ),
  need('a job needs a rank', ({ work }) => work.kind === 'tasks' || work.ranks.length > 0),
  need(
    'each rank needs a host and a program of its job',
    ({ work, hosts, programs }) =>
      work.kind === 'tasks' ||
      work.ranks.every(({ host, program }) => host < hosts.length && program < programs.length),
  ),
  need('a host has too few GPUs for its ranks', ({ work, hosts, policy }) => {
    if (policy.gpusPerRank === 0) return true;
    const counts = hosts.map(({ slots }) => (work.kind === 'tasks' ? slots : 0));
    if (work.kind === 'ranks') for (const { host } of work.ranks) counts[host] = (counts[host] ?? 0) + 1;
    return hosts.every(({ gpus }, index) => (counts[index] ?? 0) <= ranksForGpus(policy, gpus));
  }),
  need(
    'the placement on a DVM needs one request for each program',
    ({ sharing, programs }) => !sharing?.placement || sharing.placement.programs.length === programs.length,
  ),
  // A job's size is fixed when it is submitted, so a later placement must give it exactly that many ranks.
  need(
    'the placement on a DVM must ask for as many ranks as the job has',
    ({ sharing, work }) =>
      !sharing?.placement ||
      work.kind === 'tasks' ||
      total(sharing.placement.programs, ({ count }) => count ?? Infinity) === work.ranks.length,
  ),
];

const POLICY_RULES: readonly Rule[] = [
  namesRank(({ policy }) => policy.success, 'decide success'),
  need(
    'only the policy restart-all can shrink a job',
    ({ policy }) => policy.minRanks === null || policy.onFailure === 'restart-all',
  ),
  ({ policy: { minRanks }, work }) =>
    minRanks === null || isIndex(minRanks - 1, sizeOf(work))
      ? undefined
      : `the least number of ranks must be from 1 to ${sizeOf(work)}`,
  need(
    'tasks do not start again all together',
    ({ work, policy }) => work.kind === 'ranks' || policy.onFailure !== 'restart-all',
  ),
  need(
    'a task list succeeds only if all its tasks do',
    ({ work, policy }) => work.kind === 'ranks' || policy.success === 'all',
  ),
  need(
    'a fresh directory needs {rank} in its path, unless all ranks start again together',
    ({ work, policy }) =>
      !sharesFreshDirectory(policy) ||
      policy.onFailure !== 'restart' ||
      (work.kind === 'ranks' && work.ranks.length === 1),
  ),
];

const PRELOAD_RULES: readonly Rule[] = [
  ({ preload }) => {
    const leadsOut = (part: string): boolean => part === '' || part === '..' || part.includes('\0');
    const bad = preload.find(({ name }) => name.split('/').some(leadsOut));
    return bad && `the preloaded file "${bad.name}" needs a relative name without ..`;
  },
  ({ preload }) => {
    const names = preload.map(({ name }) => name).sort();
    const twice = names.find((name, index) => name === names[index + 1]);
    return twice && `two preloaded files are named ${twice}`;
  },
  ({ preload, programs }) => {
    const names = new Set(preload.map(({ name }) => name));
    const bad = programs.find(({ argv, preloaded }) => preloaded && !names.has(argv[0] ?? ''));
    return bad && `${bad.argv[0]} is not among the preloaded files`;
  },
];

const STDIN_RULES: readonly Rule[] = [
  namesRank(({ stdin }) => stdin, 'read input'),
  need('tasks cannot read standard input', ({ work, stdin }) => work.kind === 'ranks' || stdin === 'none'),
];

/**
 * The issue for the first broken rule has that rule's sentence as its message, and `code` as its `expected`.
 */
function obeys(
  code: OverlayError['code'],
  ...rules: readonly Rule[]
): v.RawCheckAction<v.InferOutput<typeof specFields>> {
  return v.rawCheck(({ dataset, addIssue }) => {
    if (!dataset.typed) return;
    for (const rule of rules) {
      const message = rule(dataset.value);
      if (message !== undefined) return addIssue({ message, expected: code });
    }
  });
}

const jobSpecSchema: Schema<JobSpec> = v.pipe(
  specFields,
  obeys('TOO_LARGE', ...SIZE_RULES),
  obeys(
    'BAD_ARGUMENT',
    ...PROGRAM_RULES,
    ...PLACEMENT_RULES,
    ...POLICY_RULES,
    ...PRELOAD_RULES,
    ...STDIN_RULES,
  ),
);

/** A spec never changes and may hold a million tasks, so each is checked once, however many layers ask. */
const accepted = new WeakMap<object, number>();

/** Throws BAD_ARGUMENT or TOO_LARGE, with a message for the user, unless the value is a spec that can run. */
export function checkSpec(spec: unknown): asserts spec is JobSpec {
  if (accepted.has(spec as object)) return;
  const [issue] = v.safeParse(jobSpecSchema, spec, FIRST_ISSUE).issues ?? [];
  if (issue?.type === 'raw_check')
    throw new OverlayError(issue.expected as OverlayError['code'], issue.message);
  if (issue)
    throw new OverlayError('BAD_ARGUMENT', `the job's spec is malformed: ${describeIssue('it', issue)}`);

  // The schema sees only the fields that it knows, but the spec travels with all that it has.
  const bytes = encodePayload(spec).length;
  const tooLarge = excess(bytes, JOB_LIMITS.maxSpecBytes, 'bytes of commands, environment and placement');
  if (tooLarge) throw new OverlayError('TOO_LARGE', tooLarge);
  accepted.set(spec as JobSpec, bytes);
}

/** The size of a spec that has passed `checkSpec`, as a payload. */
export function bytesOf(spec: JobSpec): number {
  return accepted.get(spec) ?? 0;
}
