// What a daemon and its supervisor say to each other. Both are always of one build.
//
// The supervisor is a process of its own, so that it can act when the daemon is dead, stopped or hung. For each
// attempt it provides a *keeper*, which starts the rank and waits for it and for all its descendants.
//
//   daemon ── orders ──> supervisor ──> keeper ──> rank ──> its descendants
//      └──────── a start order, and reports ──────────┘
//
// Times are milliseconds since the machine booted, a clock that goes on while the machine is suspended.

import { STATUS } from '../../../lib/jobs/events.ts';
import { bytesOf } from '../../os-text.ts';
import type { Command } from '../command.ts';
import { Unstartable } from '../exits.ts';

/**
 * One line on the supervisor's standard input. When that input ends, the supervisor kills everything and removes the
 * daemon's directories. To kill is always to stop all the processes first, so that none sees the end of another's output.
 */
export type Order =
  /** The first. Address and directories are in hex, the latter with commas between. Ranks get `openFiles` as their soft limit, unless it is 0. */
  | [verb: 'setup', token: string, address: string, directories: string, openFiles: number]
  /** A file, in hex, that is to be removed with the directories, or no longer. */
  | [verb: 'adopt' | 'disown', path: string]
  | [verb: 'lease', stopAtMs: number, killAtMs: number]
  /** Makes a keeper, whose rank reads a pipe or /dev/null, and has a socket as descriptor 3 or not. */
  | [verb: 'keeper', id: number, hasInput: 0 | 1, hasSocket: 0 | 1]
  /** Until then the supervisor holds the rank's input open, so that the daemon's death does not end it. */
  | [verb: 'end-input', id: number]
  /** To the rank's process group, or to its descendants outside that group. No SIGCONT is sent without a lease. */
  | [verb: 'signal' | 'signal-others', id: number, group: number, signal: number]
  /** For the rank and all its descendants. `end` kills the keeper too. */
  | [verb: 'suspend' | 'resume' | 'kill' | 'end', id: number];

/**
 * The supervisor's standard output has the line `ready`, and then `ended ID CAUSE` for each keeper, once nothing of
 * it can run any more. The cause is `lease`, `killed`, 0 if the daemon hung up on it, or the error number for
 * which the keeper could not be made. It has `signalled NAME` when the supervisor gets INT, TERM, USR1 or USR2.
 *
 * A keeper connects to the daemon's address once for each channel, and begins with the line `TOKEN ID CHANNEL`. The
 * daemon sends start orders on `control`, and gets these lines:
 *
 * - `held`: the lease was over, and nothing was started. The order may be given again.
 * - `failed ERRNO`
 * - `started PID GROUP ROOT STDIN STDOUT STDERR`: ROOT is the process that all the rank's descend from. A stream is
 *   the path of a pipe under /proc, `-` if there is none, or `channel`.
 * - `exited STATUS`, as wait(2) gives it.
 * - `empty UNREAD`: no descendant is left. UNREAD is 0 if the output pipes are known to be empty.
 */
export type Channel = 'control' | 'socket' | 'stdin' | 'stdout' | 'stderr';

/** A time that never comes. */
export const NEVER_MS = Number.MAX_SAFE_INTEGER;

/** A line with the length of the rest, and then fields that each end in a NUL. Throws `Unstartable`. */
export function startOrder(command: Command, stopAtMs: number): Buffer {
  const { file, argv, directory, env, mergesOutput, ignoresSigpipe } = command;
  const fields = [stopAtMs, +mergesOutput, +ignoresSigpipe, directory, file, argv.length, ...argv];
  for (const name in env) if (env[name] !== undefined) fields.push(`${name}=${env[name]}`);
  const text = `${fields.join('\0')}\0`;
  let ends = 0;
  for (let at = text.indexOf('\0'); at >= 0; at = text.indexOf('\0', at + 1)) ends++;
  if (ends > fields.length)
    throw new Unstartable(STATUS.notStarted, 'an argument or a variable holds a NUL character');
  const body = bytesOf(text);
  return Buffer.concat([Buffer.from(`${body.length}\n`), body]);
}
