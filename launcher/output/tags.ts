// Starts each line with a tag, in prterun's forms.
import { printableLine } from '../../daemon/cli/printable.ts';
import type { OutputChunk } from '../../lib/jobs/events.ts';
import type { StreamOptions } from '../options/launch-options.ts';

const NEWLINE = 0x0a;

type Form = Pick<StreamOptions, 'tag' | 'timestamp'>;

export function isTagged({ tag, timestamp }: Form): boolean {
  return tag !== undefined || timestamp === true;
}

/** `jobName` is the job's full name, as in its files. */
export function tagOf(chunk: OutputChunk, { tag, timestamp }: Form, job: number, jobName: string): string {
  const { rank, host, pid, stream } = chunk;
  const who = {
    none: '',
    xml: '',
    short: `[${rank}]`,
    job: `[${job},${rank}]`,
    rank: `[${rank}]`,
    detailed: `[${job},${rank}][${host}:${pid}]`,
    fullname: `[${jobName},${rank}]`,
  }[tag ?? 'none'];
  return `${timestamp ? `[${clockText(new Date())}]` : ''}${printableLine(who)}${tag === 'short' ? ' ' : `<${stream}>: `}`;
}

/** With `continues`, the first bytes belong to a line that has its tag already. */
export function tagLines(bytes: Uint8Array, tag: string, continues: boolean): Buffer {
  if (bytes.length === 0) return Buffer.alloc(0);
  const prefix = Buffer.from(tag);
  const starts = lineStarts(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
  if (continues) starts.shift();
  const tagged = Buffer.allocUnsafe(bytes.length + starts.length * prefix.length);
  tagged.set(bytes);
  // The lines are moved in place, the last one first, so that no object is allocated for each line.
  for (let line = starts.length - 1, end = bytes.length; line >= 0; line--) {
    const start = starts[line] as number;
    const tagAt = start + line * prefix.length;
    tagged.copyWithin(tagAt + prefix.length, start, end);
    tagged.set(prefix, tagAt);
    end = start;
  }
  return tagged;
}

function lineStarts(bytes: Buffer): number[] {
  const starts = [];
  let start = 0;
  do {
    starts.push(start);
    start = bytes.indexOf(NEWLINE, start) + 1;
  } while (start > 0 && start < bytes.length);
  return starts;
}

/** As C's ctime writes it: `Fri Mar  7 09:05:01 2025`. */
export function clockText(date: Date): string {
  const [weekday, month, , year, time] = date.toString().split(' ');
  return `${weekday} ${month} ${String(date.getDate()).padStart(2)} ${time} ${year}`;
}
