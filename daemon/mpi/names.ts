import { createHmac } from 'node:crypto';
import type { WorldId } from '../../lib/jobs/wire/dynamic.ts';

const NAMESPACE = /^radixrun-(\d{1,15})-(\d{1,9})-[0-9a-f]{32}@([1-9]\d{0,5})$/;

/** Every host derives the same names for a world, so none has to be sent, and nobody can guess one without the secret. */
export class WorldNames {
  readonly #secret: Parameters<typeof createHmac>[1];

  constructor(secret: Parameters<typeof createHmac>[1]) {
    this.#secret = secret;
  }

  /**
   * Its PMIx namespace, by which a caller proves that it belongs to the job. Open MPI tells worlds apart by a short
   * hash of what comes before the `@`, and by the number after it.
   */
  namespaceOf({ job, attempt, spawn }: WorldId): string {
    return `radixrun-${job}-${attempt}-${this.#digest(`world ${job}.${attempt}`).slice(0, 32)}@${spawn + 1}`;
  }

  worldOf(namespace: string): WorldId | undefined {
    const [, job, attempt, number] = NAMESPACE.exec(namespace)?.map(Number) ?? [];
    if (job === undefined || attempt === undefined || number === undefined) return undefined;
    const world = { job, attempt, spawn: number - 1 };
    return this.namespaceOf(world) === namespace ? world : undefined;
  }

  /** For PMI, whose libraries put it into the names of files that others can see. */
  openNameOf({ job, attempt, spawn }: WorldId): string {
    return `radixrun-${this.#digest(`open ${job}.${attempt}.${spawn}`).slice(0, 16)}`;
  }

  #digest(text: string): string {
    return createHmac('sha256', this.#secret).update(text).digest('hex');
  }
}
