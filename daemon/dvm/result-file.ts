// What is left of a job that had a contact file of its own: its result and its backlog, in a file beside that one.

import { createHash, randomBytes } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import type { JobResult, OutputChunk } from '../../lib/jobs/events.ts';
import type { OutputBacklog } from '../../lib/jobs/serving/backlog.ts';
import { reportSchema, resultSchema } from '../../lib/jobs/serving/from-dvm.ts';
import type { ReportEvent } from '../../lib/jobs/serving/history.ts';
import { flag, text, whole } from '../../lib/overlay/wire/fields.ts';
import * as v from '../../lib/valibot.ts';
import { conforms, oneOf } from '../../lib/validation.ts';
import { readAtMost } from '../typed-file.ts';
import { readContact } from './contact-file.ts';
import { DVM_FILE_LIMITS } from './limits.ts';
import { resultPathOf } from './registry.ts';

const FORMAT = 'radixrun-result';

/** Rises only when a field goes or changes its meaning. */
const VERSION = 1;

export type Backlog = Pick<OutputBacklog, 'lacksStart' | 'droppedBytes' | 'chunks'>;

export interface StoredJob {
  readonly result: JobResult;
  readonly command: string;
  /** Undefined if whoever stored the result did not have it. */
  readonly backlog?: Backlog | undefined;
  /** Where a detached job's ranks were at its latest hang or time limit, which nobody may have seen. */
  readonly report?: ReportEvent | undefined;
}

/** Ties a result to its contact file, whose path may be used again, without giving the secret away. */
function markOf(secret: string): string {
  return createHash('sha256').update(`result of ${secret}`).digest('hex');
}

/**
 * Returns false unless the contact file at this path is that of `secret`: on another machine the path may lead nowhere,
 * or to something else. A record that has no backlog never replaces one.
 */
export function storeResult(
  contactPath: string,
  secret: string,
  { result, command, backlog, report }: StoredJob,
): boolean {
  const draft = `${contactPath}.${randomBytes(4).toString('hex')}`;
  try {
    if (readContact(contactPath).secret !== secret) return false;
    if (!backlog && readResult(contactPath, secret)) return true;
    const chunks = backlog?.chunks.map((chunk) => ({
      ...chunk,
      bytes: Buffer.from(chunk.bytes).toString('base64'),
    }));
    const kept = backlog && { lacksStart: backlog.lacksStart, droppedBytes: backlog.droppedBytes, chunks };
    const fields = {
      format: FORMAT,
      version: VERSION,
      of: markOf(secret),
      result,
      command,
      report,
      backlog: kept,
    };
    writeFileSync(draft, `${JSON.stringify(fields)}\n`, { mode: 0o600, flag: 'wx', flush: true });
    renameSync(draft, resultPathOf(contactPath));
    return true;
  } catch {
    rmSync(draft, { force: true });
    return false;
  }
}

/** Undefined if there is none for this secret. Throws an error whose message completes "cannot use FILE:". */
export function readResult(contactPath: string, secret: string): StoredJob | undefined {
  let value: unknown;
  try {
    value = JSON.parse(readAtMost(resultPathOf(contactPath), DVM_FILE_LIMITS.resultFileBytes).toString());
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    if (!(error instanceof SyntaxError)) throw error;
  }
  const header = v.looseObject({ format: v.literal(FORMAT), version: v.unknown(), of: text });
  if (!conforms(header, value)) throw new Error('it is not the result of a job, or it is damaged');
  if (value.of !== markOf(secret)) return undefined;
  if (value.version !== VERSION)
    throw new Error(`it has format ${JSON.stringify(value.version)}, and this radixrun reads ${VERSION}`);
  const chunk = v.object({
    ...v.entriesFromList(['rank', 'attempt', 'pid', 'offset'], whole),
    stream: oneOf('stdout', 'stderr'),
    host: text,
    bytes: text,
    last: flag,
  });
  const backlogSchema = v.object({ lacksStart: flag, droppedBytes: whole, chunks: v.array(chunk) });
  const fields = v.object({
    result: resultSchema(),
    command: text,
    backlog: v.optional(backlogSchema),
    report: v.optional(reportSchema()),
  });
  if (!conforms(fields, value)) throw new Error('it is damaged');
  const { result, command, backlog } = value;
  const report = value.report && { ...value.report, type: 'state-report' as const };
  const chunks = backlog?.chunks.map(
    (each): OutputChunk => ({ ...each, bytes: Buffer.from(each.bytes, 'base64') }),
  );
  return { result, command, report, backlog: backlog && { ...backlog, chunks: chunks ?? [] } };
}
