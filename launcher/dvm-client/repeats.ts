/** A new link says again what the last one may have said. These let each thing through once. */
import type { OutputChunk } from '../../lib/jobs/events.ts';

/** Events are told apart by what they say, since daemons can disagree on the order of a dead root's last ones. */
export class SeenEvents {
  readonly #most: number;
  #young = new Set<string>();
  #old = new Set<string>();

  /** A host can be lost twice in the same words, so the losses on each link are counted. */
  readonly #losses = new WeakMap<object, Map<string, number>>();

  /** It remembers at least the last `most`. */
  constructor(most: number) {
    this.#most = most;
  }

  isNew(event: { readonly type: string }, link: object): boolean {
    let key = JSON.stringify(event);
    if (event.type === 'host-lost') {
      const counts = this.#losses.get(link) ?? new Map<string, number>();
      this.#losses.set(link, counts.set(key, (counts.get(key) ?? 0) + 1));
      key += counts.get(key);
    }
    if (this.#young.has(key) || this.#old.has(key)) return false;
    if (this.#young.size >= this.#most) [this.#old, this.#young] = [this.#young, new Set()];
    this.#young.add(key);
    return true;
  }
}

export class SeenOutput {
  /** For each stream of each attempt, the offset of its next byte. Infinity once it has ended. */
  readonly #next = new Map<string, number>();

  /** `skippedBytes` is what was passed over between chunks, in streams of which some had come. */
  take(chunks: readonly OutputChunk[]): { fresh: OutputChunk[]; skippedBytes: number } {
    const fresh: OutputChunk[] = [];
    let skippedBytes = 0;
    for (const chunk of chunks) {
      const key = `${chunk.rank} ${chunk.attempt} ${chunk.stream}`;
      const next = this.#next.get(key) ?? chunk.offset;
      const end = chunk.offset + chunk.bytes.length;
      if (end < next || (end === next && !chunk.last)) continue;
      this.#next.set(key, chunk.last ? Infinity : end);
      skippedBytes += Math.max(0, chunk.offset - next);
      fresh.push(
        chunk.offset >= next
          ? chunk
          : { ...chunk, offset: next, bytes: chunk.bytes.subarray(next - chunk.offset) },
      );
    }
    return { fresh, skippedBytes };
  }
}
