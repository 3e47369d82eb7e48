// A job as its client describes it, field by field. check.ts adds the rules that span several fields.

import * as v from '../../valibot.ts';
import { type Infer, oneOf } from '../../validation.ts';
import { atLeast, count, flag, text } from './fields.ts';
import { constraintsSchema, placementSchema } from './placement.ts';
import { policySchema } from './policy.ts';

/** `typed` is its name through symbolic links, as the user's shell has it. A host tries that first. */
const names = { path: text, typed: v.optional(text) };

export const directorySchema = v.variant('kind', [
  /** The launcher's directory. A host that lacks it uses its home, and the job gets one warning. */
  v.object({ kind: v.literal('inherited'), ...names }),
  /** From `--wdir`. A host that lacks it fails the job with status 125. */
  v.object({ kind: v.literal('required'), ...names }),
  /** Where the preloaded files are. */
  v.object({ kind: v.literal('preload') }),
]);

const program = v.object({
  /** Without a slash, the command is looked for on the rank's PATH and then in its directory. */
  argv: v.array(text),
  /** `[name, value]`, on top of the daemon's environment and torchrun's variables. */
  env: v.array(v.strictTuple([text, text], 'a name and a value')),
  /** Made in order, after `env`, to the values that the host has. A name to unset may end in `*`. */
  edits: v.optional(
    v.array(
      v.object({
        action: oneOf('prepend', 'append', 'unset'),
        name: text,
        value: v.optional(text),
        separator: v.optional(text),
      }),
    ),
  ),
  directory: directorySchema,
  /** The command is the name of a file in the spec's `preload`. */
  preloaded: v.optional(flag),
});

/** By program, how many of its ranks a host may have. Without it the host takes any program. */
const programSlots = v.optional(v.array(atLeast(0)));

export const jobHostSchema = v.object({
  name: text,
  daemon: count(),
  /** How many tasks or restarted ranks fit. The first placement of ranks may exceed it. */
  slots: count(),
  /** What the policy's `memoryBytes` is placed against. Without it there is no limit. */
  memoryBytes: v.optional(atLeast(0)),
  /** What the policy's `gpusPerRank` is placed against. Without it there are none. */
  gpus: v.optional(count()),
  preemptible: v.optional(flag),
  programSlots,
  /** Its hardware threads, if the job's constraints need them. */
  cpus: v.optional(
    v.array(
      v.object({
        id: v.number(),
        core: v.number(),
        socket: v.number(),
        numa: v.number(),
        l2cache: v.optional(v.number()),
        l3cache: v.optional(v.number()),
      }),
    ),
  ),
  /** For a task list, the CPUs that the task in each slot is bound to. */
  slotCpus: v.optional(v.array(v.array(count()))),
});

const placedRank = v.object({
  /** An index into the spec's `hosts`. */
  host: count(),
  /** An index into the spec's `programs`. */
  program: count(),
  /** The operating system's numbers of the CPUs to bind to. */
  cpus: v.optional(v.array(count())),
});

/** One more argument for `programs[0]`, or a whole command line that takes the place of its `argv`. */
export type TaskCommand = string | readonly string[];

export function isTaskCommand(value: unknown): value is TaskCommand {
  if (!Array.isArray(value)) return typeof value === 'string';
  return Boolean(value[0]) && value.every((word) => typeof word === 'string');
}

/** One plain loop, because a schema for each of a million entries would hold up the daemon's keepalives. */
const commands = v.custom<readonly (TaskCommand | true | null)[]>(
  (value) =>
    Array.isArray(value) &&
    value.findIndex((entry) => entry !== null && entry !== true && !isTaskCommand(entry)) < 0,
  'an array of commands',
);

const blocks = v.array(v.custom<Uint8Array>((value) => value instanceof Uint8Array, 'bytes'));

const work = v.variant('kind', [
  /** `ranks[r]` places rank r. They all run at once. */
  v.object({ kind: v.literal('ranks'), ranks: v.array(placedRank) }),
  /**
   * Each task is a rank that runs its command on any free slot. A null is skipped, so that a task can keep its
   * number when others are left out. `true` stands for a command in `blocks`, which only the machine unpacks.
   */
  v.object({ kind: v.literal('tasks'), commands, blocks: v.optional(blocks) }),
]);

/**
 * How long an unfinished line is held at its source.
 * - `none`: not at all.
 * - `line`: until it ends or reaches 64 KiB.
 * - `terminal`: the same, but for at most 250 ms.
 */
const HOLDS = ['none', 'line', 'terminal'] as const;

/** How the files of the ranks' output are named. The paths are absolute. */
const outputFiles = v.object({
  /** Begins the names, or with `pattern` is their folder. */
  file: v.optional(text),
  pattern: v.optional(text),
  dir: v.optional(text),
  /** Both streams go to the file of standard output. */
  merges: flag,
  jobName: text,
});

const outputMode = v.object({
  stdout: oneOf(...HOLDS),
  /** `merged` gives the rank one pipe for both streams, which keeps their order. */
  stderr: oneOf(...HOLDS, 'merged'),
  /** Makes C's stdio and Python write each line as it ends. */
  lineBuffered: flag,
  /** Each host also writes its ranks' output to these itself, and only then does it count as delivered. */
  files: v.optional(outputFiles),
});

const preloadFile = v.object({
  /** A relative path without `..`. */
  name: text,
  sizeBytes: count(),
  mode: count(),
});

/** How a job shares a DVM's hosts with other jobs. */
const sharing = v.object({
  /** Whether it waits for slots that are taken, or fails at once. */
  waits: flag,
  /** It runs on without a client. */
  detached: flag,
  /** It starts at once, whatever else runs. */
  oversubscribe: flag,
  /** The hosts that it may use, spares included. */
  hosts: v.array(text),
  /** The most that it may have on each of them, however many slots are free there. */
  limits: v.optional(v.array(v.object({ name: text, slots: atLeast(0), programSlots }))),
  /** It may also use hosts that join the DVM later. */
  takesNewHosts: flag,
  /** How to place it on the slots that are free at its turn. Null keeps each rank where `work` puts it. */
  placement: v.nullable(placementSchema),
});

/** Where MPI may spawn further ranks. */
const universe = v.object({
  /** `MPI_UNIVERSE_SIZE`: the slots of the hosts that are not spares. */
  size: count(),
  /** Spares come last. A host may have no daemon yet, and then its slots may be unknown. */
  hosts: v.array(v.object({ name: text, slots: v.optional(count()), maxSlots: v.optional(atLeast(0)) })),
  oversubscribe: flag,
});

export const specFields = v.object({
  programs: v.array(program),
  /** The hosts that the job starts on. Others come in through `JobHandle.offerHosts`. */
  hosts: v.array(jobHostSchema),
  work,
  /** Only a job that can start anything again has them. */
  constraints: v.optional(constraintsSchema),
  /** Without it, spawned ranks have the free slots of `hosts`. */
  universe: v.optional(universe),
  policy: policySchema,
  output: outputMode,
  /** The rank or ranks that read the client's standard input. The others read /dev/null. */
  stdin: v.union([v.number(), oneOf('all', 'none')], "a rank, 'all' or 'none'"),
  /** Copied to a private directory on each host, `RADIXRUN_PRELOAD_DIR`, before its ranks start. */
  preload: v.array(preloadFile),
  /** Only on a DVM. `hosts` and `work` then say where the job would run if it were the only one. */
  sharing: v.optional(sharing),
});

export type JobSpec = Infer<typeof specFields>;
export type Directory = Infer<typeof directorySchema>;
export type Program = Infer<typeof program>;
export type JobHost = Infer<typeof jobHostSchema>;
export type Work = Infer<typeof work>;
export type Hold = (typeof HOLDS)[number];
export type OutputMode = Infer<typeof outputMode>;
export type OutputFiles = Infer<typeof outputFiles>;
export type PreloadFile = Infer<typeof preloadFile>;
export type Universe = Infer<typeof universe>;
export type Sharing = Infer<typeof sharing>;

/** The number of ranks or tasks, counting the nulls of a task list. */
export function sizeOf(work: Work): number {
  return work.kind === 'ranks' ? work.ranks.length : work.commands.length;
}
