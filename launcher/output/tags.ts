/** Starts each line with a tag, in prterun's forms. */
import type { OutputChunk } from '../../lib/job/events.ts';
import type { StreamOptions } from '../options.ts';

type Form = Pick<StreamOptions, 'tag' | 'timestamp'>;

export function isTagged({ tag, timestamp }: Form): boolean {
  return tag !== undefined || timestamp === true;
}

/** `jobName` is the job's full name, as in its files. */
export function tagOf(chunk: OutputChunk, { tag, timestamp }: Form, job: number, jobName: string): string {
  const { rank, host, pid, stream } = chunk;
  const who = {
    none: '',
    job: `[${job},${rank}]`,
    rank: `[${rank}]`,
    detailed: `[${job},${rank}][${host}:${pid}]`,
    fullname: `[${jobName},${rank}]`,
  }[tag ?? 'none'];
  return `${timestamp ? `[${clockText(new Date())}]` : ''}${who}<${stream}>: `;
}

/** With `continues`, the first bytes belong to a line that has its tag already. */
export function tagLines(bytes: Uint8Array, tag: string, continues: boolean): Buffer {
  if (bytes.length === 0) return Buffer.alloc(0);
  // Latin-1 maps bytes to characters one to one, and one replaceAll is far faster than a copy for each line.
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
  const prefix = Buffer.from(tag).toString('latin1');
  const body = text.slice(0, -1).replaceAll('\n', `\n${prefix.replaceAll('$', '$$$$')}`);
  return Buffer.from(`${continues ? '' : prefix}${body}${text.slice(-1)}`, 'latin1');
}

/** As C's ctime writes it: `Fri Mar  7 09:05:01 2025`. */
function clockText(date: Date): string {
  const [weekday, month, , year, time] = date.toString().split(' ');
  return `${weekday} ${month} ${String(date.getDate()).padStart(2)} ${time} ${year}`;
}
