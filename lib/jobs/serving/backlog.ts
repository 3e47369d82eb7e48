import { unshared } from '../../bytes.ts';
import { Queue } from '../../queue.ts';
import type { OutputChunk } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { DVM_LIMITS } from './limits.ts';

const NEWLINE = 0x0a;

/** The latest output of one job, for readers that come late. It drops the oldest in whole lines, and counts them. */
export class OutputBacklog {
  /** True if the job's earlier output went to another daemon, so that an unknown amount is missing. */
  readonly lacksStart: boolean;
  droppedBytes = 0;
  /** The bytes that it holds, plus an allowance for each chunk. */
  cost = 0;
  readonly #maxCost: number;
  readonly #chunks = new Queue<{ chunk: OutputChunk }>();

  constructor(lacksStart: boolean, maxCost: number = DVM_LIMITS.backlogBytes) {
    this.lacksStart = lacksStart;
    this.#maxCost = maxCost;
  }

  get chunks(): OutputChunk[] {
    return Array.from(this.#chunks, ({ chunk }) => chunk);
  }

  add(chunks: readonly OutputChunk[]): void {
    for (const chunk of chunks) {
      this.#chunks.push({ chunk: { ...chunk, bytes: unshared(chunk.bytes) } });
      this.cost += chunk.bytes.length + JOB_LIMITS.chunkOverheadBytes;
    }
    for (let first = this.#chunks.first; first && this.cost > this.#maxCost; first = this.#chunks.first) {
      const { bytes, offset } = first.chunk;
      const cut = bytes.indexOf(NEWLINE, this.cost - this.#maxCost - 1) + 1 || bytes.length;
      this.droppedBytes += cut;
      this.cost -= cut;
      if (cut < bytes.length)
        first.chunk = { ...first.chunk, offset: offset + cut, bytes: bytes.subarray(cut) };
      else {
        this.#chunks.shift();
        this.cost -= JOB_LIMITS.chunkOverheadBytes;
      }
    }
  }
}
