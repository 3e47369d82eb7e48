import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

const scratch = Buffer.alloc(1 << 20);

/** Follows a file of JSON lines as it grows. */
export class JsonLinesTail<Line> {
  readonly #path: string;
  #offset = 0;
  readonly #decoder = new StringDecoder();
  #unfinished = '';
  #isOver = false;

  constructor(path: string) {
    this.#path = path;
    writeFileSync(path, '');
  }

  *read(isLastTime: boolean): Generator<Line> {
    if (this.#isOver) return;
    this.#isOver = isLastTime;
    const fd = openSync(this.#path, 'r');
    for (let bytes = scratch.length; bytes === scratch.length; this.#offset += bytes) {
      bytes = readSync(fd, scratch, 0, scratch.length, this.#offset);
      const lines = (this.#unfinished + this.#decoder.write(scratch.subarray(0, bytes))).split('\n');
      this.#unfinished = lines.pop()!;
      for (const line of lines) yield JSON.parse(line);
    }
    closeSync(fd);
  }
}
