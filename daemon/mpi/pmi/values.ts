import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { MpiRank } from '../../../lib/jobs/mpi/mpi-rank.ts';
import { MPI_LIMITS } from '../../../lib/jobs/mpi/limits.ts';
import { ValueStore } from '../../../lib/jobs/mpi/store.ts';
import type { Answer } from '../../../lib/jobs/wire/dynamic.ts';
import { EVERYONE } from '../../../lib/jobs/wire/world.ts';
import { processMapping } from './mapping.ts';
import type { Version } from './wire.ts';

/** These lengths include the NUL that ends a string in C. */
export const MAXES = { kvsname_max: 256, keylen_max: 64, vallen_max: 1024 };

/** MPICH 4.0 reads a value into what a line of 1,024 leaves beside the longest name, the longest key and 30 more. */
const MAPPING_BYTES = { 1: 1024 - MAXES.kvsname_max - MAXES.keylen_max - 30, 2: MAXES.vallen_max };

const bytesOf = (text: string): Buffer => Buffer.from(text, 'latin1');
const textOf = (bytes: Uint8Array | undefined): string | undefined =>
  bytes && Buffer.from(bytes).toString('latin1');

/** The values and names of one world's ranks on this host, in both versions of PMI. */
export class PmiValues {
  readonly #job: MpiJob;
  /** What ranks have put for their own host alone. */
  readonly #local = new ValueStore();
  #mapping: string | undefined;

  constructor(job: MpiJob) {
    this.#job = job;
  }

  /** Returns false if it is too long. */
  put(mpi: MpiRank, key: string, value: string): boolean {
    if (!fits(key, value)) return false;
    mpi.put(`pmi:${key}`, bytesOf(value), EVERYONE);
    return true;
  }

  get(key: string, version: Version): string | undefined {
    const { exchange, world, layout } = this.#job;
    if (key === 'PMI_process_mapping') {
      this.#mapping ??= processMapping(layout.places.map(({ node }) => node.id));
      // A mapping that is too long is left out. MPICH then finds the ranks of a host by comparing host names.
      return this.#mapping.length < MAPPING_BYTES[version] ? this.#mapping : undefined;
    }
    return (
      textOf(exchange.peek(EVERYONE, `pmi:${key}`)) ??
      world.origin?.values.find(([name]) => name === key)?.[1]
    );
  }

  putLocal(key: string, value: string): boolean {
    return (
      fits(key, value) &&
      this.#local.set(EVERYONE, key, bytesOf(value), MPI_LIMITS.maxWorldBytes - this.#local.bytes)
    );
  }

  getLocal(key: string, waits: boolean, answered: (value: string | undefined) => void): void {
    const value = this.#local.get(EVERYONE, key);
    if (value || !waits) answered(textOf(value));
    else this.#local.watch(EVERYONE, key, (later) => answered(textOf(later)));
  }

  publish({ rank }: MpiRank, service: string, port: string, answered: (answer: Answer) => void): void {
    this.#job.requests.ask(
      rank,
      { type: 'publish', key: `pmi:${service}`, value: bytesOf(port), once: false },
      answered,
    );
  }

  lookUp({ rank }: MpiRank, service: string, answered: (port: string | undefined) => void): void {
    this.#job.requests.ask(rank, { type: 'lookup', key: `pmi:${service}` }, (answer) =>
      answered(answer.type === 'found' ? textOf(answer.value) : undefined),
    );
  }

  unpublish({ rank }: MpiRank, service: string, answered: (answer: Answer) => void): void {
    this.#job.requests.ask(rank, { type: 'unpublish', key: `pmi:${service}` }, answered);
  }
}

function fits(key: string, value: string): boolean {
  return key.length < MAXES.keylen_max && value.length < MAXES.vallen_max;
}
