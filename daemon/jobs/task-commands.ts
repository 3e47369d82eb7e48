// The commands of a task list, as a spec carries them. Every daemon gets the whole spec and decodes it in one go.
// For a million lines that would take seconds, in which it answers no keepalive. So a long list travels in
// compressed blocks, and a daemon unpacks only the block of the task that it starts.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { STATUS } from '../../lib/jobs/events.ts';
import {
  isTaskCommand,
  type JobSpec,
  type Program,
  type TaskCommand,
  type Work,
} from '../../lib/jobs/spec/spec.ts';
import { Unstartable } from './exits.ts';

type TaskWork = Extract<Work, { kind: 'tasks' }>;

const BLOCK_TASKS = 256;
/** A list up to both of these travels as it is. */
const PLAIN_TASKS = 50_000;
const PLAIN_CHARACTERS = 4 * 2 ** 20;

/** Tasks start nearly in order, so the block that was unpacked last usually has the next one too. */
const lastBlocks = new WeakMap<TaskWork, { readonly index: number; readonly commands: unknown[] }>();

/** Task `n` runs `commands[n]`. A null is skipped. */
export function taskWork(commands: readonly (TaskCommand | null)[]): TaskWork {
  const isShort =
    commands.length <= PLAIN_TASKS &&
    commands.reduce((sum, command) => sum + String(command).length, 0) <= PLAIN_CHARACTERS;
  if (isShort) return { kind: 'tasks', commands };
  const blocks = Array.from({ length: Math.ceil(commands.length / BLOCK_TASKS) }, (_, index) => {
    const block = commands.slice(index * BLOCK_TASKS, (index + 1) * BLOCK_TASKS);
    // The copy lets go of zlib's buffer, which is mostly empty.
    return Buffer.from(deflateRawSync(JSON.stringify(block), { level: 1 }));
  });
  return { kind: 'tasks', commands: commands.map((command) => (command === null ? null : true)), blocks };
}

/** The command line of a rank or task that runs `program`. Throws `Unstartable`. */
export function argvOf({ work }: JobSpec, program: Program, rank: number): readonly string[] {
  if (work.kind === 'ranks') return program.argv;
  const listed = work.commands[rank];
  const command = listed === true ? unpack(work, rank) : listed;
  if (!isTaskCommand(command) || String(command).includes('\0'))
    throw new Unstartable(STATUS.notStarted, "its command is damaged in the job's spec");
  return typeof command === 'string' ? [...program.argv, command] : command;
}

function unpack(work: TaskWork, rank: number): unknown {
  const index = Math.floor(rank / BLOCK_TASKS);
  let block = lastBlocks.get(work);
  try {
    if (block?.index !== index) {
      block = {
        index,
        commands: JSON.parse(inflateRawSync(work.blocks?.[index] ?? '').toString()) as unknown[],
      };
      lastBlocks.set(work, block);
    }
    return block.commands[rank % BLOCK_TASKS];
  } catch {
    return undefined;
  }
}
