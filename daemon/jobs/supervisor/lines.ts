import type { Readable } from 'node:stream';

/** Gives the words of each line that a supervisor or a keeper writes. */
export function readLines(stream: Readable, heard: (words: string[]) => void): void {
  let unfinished = '';
  stream.on('data', (bytes: Buffer) => {
    const lines = (unfinished + bytes.toString('latin1')).split('\n');
    unfinished = lines.pop()!;
    for (const line of lines) heard(line.split(' '));
  });
}
