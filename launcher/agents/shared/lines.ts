import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { AGENT_LIMITS } from '../limits.ts';

const LINE_FEED = 0x0a;

/** Takes over a stream whose lines have come to an end. */
export type ByteReader = (chunk: Buffer) => void;

/**
 * Calls `onLine` with each line of a stream, without its ending. A very long line is passed on in parts. If
 * `readerAfter` gives a reader for a line, that gets the rest of the stream.
 */
export function readLines(
  stream: Readable,
  onLine: (line: string) => void,
  readerAfter?: (line: string) => ByteReader | undefined,
): void {
  const decoder = new StringDecoder();
  let unfinished = '';
  let reader: ByteReader | undefined;
  const flush = (): void => {
    if (unfinished !== '') onLine(unfinished);
    unfinished = '';
  };
  stream.on('data', (chunk: Buffer) => {
    let start = 0;
    while (reader === undefined) {
      const end = chunk.indexOf(LINE_FEED, start);
      if (end < 0) break;
      const line = (unfinished + decoder.end(chunk.subarray(start, end))).replace(/\r$/, '');
      [unfinished, start] = ['', end + 1];
      reader = readerAfter?.(line);
      if (reader === undefined) onLine(line);
    }
    if (reader) return reader(chunk.subarray(start));
    unfinished += decoder.write(chunk.subarray(start));
    if (unfinished.length > AGENT_LIMITS.maxLineCharacters) flush();
  });
  stream.on('close', flush);
}
