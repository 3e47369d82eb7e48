// The file of `--journal`: a header line, and then a line of JSON for each attempt of a task that has ended.
import { read } from 'node:fs';
import { promisify } from 'node:util';
import * as v from '../../../lib/valibot.ts';
import type { Schema } from '../../../lib/validation.ts';
import { LaunchError } from '../../errors.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import type { TaskIdentity } from './identity.ts';

const FORMAT = 'radixrun-journal';
const VERSION = 1;
const READ_BYTES = 64 * 1024;

export const JOURNAL_HEADER = `${JSON.stringify({ format: FORMAT, version: VERSION })}\n`;

const HEADER_LINE = v.object({ format: v.literal(FORMAT), version: v.optional(v.unknown()) });
/** The fields of a record that a later run reads. */
const RECORD_LINE = v.object({ command: v.string(), copy: v.number(), done: v.boolean() });

export interface JournalRecord extends TaskIdentity {
  /** Only this decides whether the task runs again. The rest is for people. */
  readonly done: boolean;
  readonly line: number;
  readonly status: number;
  readonly host: string;
  readonly attempt: number;
  /** In ISO 8601, by the host's clock. Both are null for a task that never started, or went with its host. */
  readonly start: string | null;
  readonly durationMs: number | null;
  /** In a sweep, the line that the command was made from. */
  readonly values?: string | undefined;
}

export interface JournalReader {
  /** Called with each task that the journal has as done. */
  done(task: TaskIdentity): void;
  readonly signal?: AbortSignal | undefined;
}

/**
 * Reads a journal piece by piece, so that its length costs no memory. Returns the length of its whole lines.
 * Anything after those was torn by a crash.
 */
export async function readJournal(fd: number, path: string, reader: JournalReader): Promise<number> {
  const notJournal = new LaunchError(`${path} is not a journal, and is left as it is`);
  let number = 0;
  const damaged = (): LaunchError =>
    new LaunchError(`${path}:${number}: this record is damaged; delete the line, and its task runs again`);
  const take = (line: string): void => {
    if (number === 1) {
      // The editor with which a damaged line was deleted may have added a byte order mark.
      const header = parseLine(HEADER_LINE, line.trim());
      if (header === undefined) throw notJournal;
      if (header.version !== VERSION)
        throw new LaunchError(`the journal ${path} is from another version of radixrun`);
    } else if (line.trim() !== '') {
      const record = parseLine(RECORD_LINE, line);
      if (record === undefined) throw damaged();
      if (record.done) reader.done(record);
    }
  };

  let wholeBytes = 0;
  /** Holds what follows the whole lines. It grows if one line fills it. */
  let buffer = Buffer.allocUnsafe(READ_BYTES);
  for (;;) {
    reader.signal?.throwIfAborted();
    const { bytesRead } = await promisify(read)(fd, buffer, 0, buffer.length, wholeBytes);
    const piece = buffer.subarray(0, bytesRead);
    const length = piece.lastIndexOf('\n') + 1;
    if (length > 0) {
      const text = piece.toString('utf8', 0, length);
      for (let start = 0; start < text.length; start++) {
        if (++number > 1 && text[start] === '\n') continue;
        const end = text.indexOf('\n', start);
        take(text.slice(start, end));
        start = end;
      }
      wholeBytes += length;
    } else if (number === 0 && !JOURNAL_HEADER.startsWith(piece.toString())) throw notJournal;
    else if (bytesRead < buffer.length) return wholeBytes;
    else if (buffer.length < RECOVERY_LIMITS.maxJournalLineBytes)
      buffer = Buffer.allocUnsafe(2 * buffer.length);
    else {
      number++;
      throw damaged();
    }
  }
}

/** Returns undefined if the line is not JSON, or does not fit the schema. */
function parseLine<T>(schema: Schema<T>, line: string): T | undefined {
  try {
    return v.parse(schema, JSON.parse(line));
  } catch {
    return undefined;
  }
}
