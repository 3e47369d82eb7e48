import type { Readable } from 'node:stream';
import { AGENT_LIMITS } from '../limits.ts';

/** Calls `onLine` with each line of a stream, without its ending. A very long line is passed on in parts. */
export function readLines(stream: Readable, onLine: (line: string) => void): void {
  let unfinished = '';
  const flush = (): void => {
    if (unfinished !== '') onLine(unfinished);
    unfinished = '';
  };
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = (unfinished + text).split(/\r?\n/);
    unfinished = lines.pop() ?? '';
    for (const line of lines) onLine(line);
    if (unfinished.length > AGENT_LIMITS.maxLineCharacters) flush();
  });
  stream.on('close', flush);
}
