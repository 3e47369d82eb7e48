// A new link to a DVM repeats events and output that the last one may have delivered. These let each through once.

import type { OutputChunk } from '../events.ts';

/** These can happen again in the very same words, as when a host is lost twice or a rank hangs twice. */
const REPEATABLE = ['host-lost', 'isolated', 'resumed', 'regrow', 'waiting', 'hang', 'state-report'];

/** Events are told apart by their content, not by their position: after a root's death daemons can differ in order. */
export class EventDeduplicator {
  readonly #most: number;
  /** Two generations of keys. When the young one is full, the old one is dropped. */
  #young = new Set<string>();
  #old = new Set<string>();

  /** Repeatable events that are equal are numbered on each link. */
  readonly #repeats = new WeakMap<object, Map<string, number>>();

  /** It remembers at least the last `most`. */
  constructor(most: number) {
    this.#most = most;
  }

  isNew(event: { readonly type: string }, link: object): boolean {
    let key = JSON.stringify(event);
    if (REPEATABLE.includes(event.type)) {
      const counts = this.#repeats.get(link) ?? new Map<string, number>();
      this.#repeats.set(link, counts.set(key, (counts.get(key) ?? 0) + 1));
      key += counts.get(key);
    }
    if (this.#young.has(key) || this.#old.has(key)) return false;
    if (this.#young.size >= this.#most) [this.#old, this.#young] = [this.#young, new Set()];
    this.#young.add(key);
    return true;
  }
}

export class OutputDeduplicator {
  /** For each stream of each attempt, the offset of its next byte. Infinity once it has ended. */
  readonly #next = new Map<string, number>();
  readonly #allowsGaps: boolean;

  /** Without `allowsGaps`, a stream is let through only up to its first missing byte. */
  constructor(allowsGaps: boolean) {
    this.#allowsGaps = allowsGaps;
  }

  /** `skippedBytes` counts the gaps between the chunks of a stream. What precedes its first chunk is no gap. */
  take(chunks: readonly OutputChunk[]): { fresh: OutputChunk[]; skippedBytes: number } {
    const fresh: OutputChunk[] = [];
    let skippedBytes = 0;
    for (const chunk of chunks) {
      // A host that is lost with the root may have run an attempt whose number is then used again.
      const key = `${chunk.rank} ${chunk.attempt} ${chunk.stream} ${chunk.pid} ${chunk.host}`;
      const next = this.#next.get(key) ?? (this.#allowsGaps ? chunk.offset : 0);
      if (chunk.offset > next && !this.#allowsGaps) continue;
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
