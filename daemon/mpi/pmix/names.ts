// PMIx_Publish, PMIx_Lookup and PMIx_Unpublish. Open MPI also uses them to bring the two sides of a port together.

import { MPI_LIMITS } from '../../../lib/jobs/mpi/limits.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { MpiRank } from '../../../lib/jobs/mpi/mpi-rank.ts';
import { type Answer, type DynamicRequest, type Lookup, worldKey } from '../../../lib/jobs/wire/dynamic.ts';
import { after } from '../../runtime.ts';
import type { WorldNames } from '../names.ts';
import type { Reader } from './decode.ts';
import { join, list, proc, string } from './encode.ts';
import { type Reply, STATUS } from './protocol.ts';
import { type Info, readInfos, valueIn } from './values.ts';

const OWN_NAMESPACE = 3;
const UNTIL_FIRST_READ = 1;

/** One connection's calls. */
export class PmixNames {
  readonly #job: MpiJob;
  readonly #names: WorldNames;
  readonly #mpi: MpiRank;
  /** Each ends a lookup that waits. */
  readonly #waits = new Set<() => void>();

  constructor(job: MpiJob, names: WorldNames, mpi: MpiRank) {
    this.#job = job;
    this.#names = names;
    this.#mpi = mpi;
  }

  publish(reader: Reader, reply: Reply): void {
    skipUser(reader);
    const infos = readInfos(reader);
    const once = valueIn(infos, 'pmix.persist') === UNTIL_FIRST_READ;
    const published = infos.filter(({ key }) => !key.startsWith('pmix.'));
    if (reader.length > MPI_LIMITS.maxValueBytes || published.length > MPI_LIMITS.maxNames)
      return reply(STATUS.outOfResource);
    const requests = published.map(({ key, encoded }) =>
      this.#ask({ type: 'publish', key: this.#scoped(key, infos), value: Buffer.from(encoded), once }),
    );
    void Promise.all(requests).then((answers) => {
      const failure = answers.find(({ type }) => type !== 'done');
      reply(failure ? (failure.type === 'taken' ? STATUS.exists : STATUS.outOfResource) : STATUS.success);
    });
  }

  lookUp(reader: Reader, reply: Reply): void {
    const keys = readKeys(reader);
    const infos = readInfos(reader);
    if (keys.length === 0 || keys.length > MPI_LIMITS.maxNames) return reply(STATUS.badParameter);
    const waits = infos.some(({ key }) => key === 'pmix.wait');
    if (waits && this.#mpi.dropBrokenSpawn()) return reply(STATUS.unreachable);
    const limitMs = 1000 * Number(valueIn(infos, 'pmix.timeout') ?? 0);
    const lookups = keys
      .map((key) => lookupOf(this.#scoped(key, infos)))
      .map((lookup) => (waits ? this.#await(lookup, limitMs) : this.#ask(lookup)));
    void Promise.all(lookups).then((answers) => {
      const found = answers.flatMap((answer, index) => {
        if (answer.type !== 'found') return [];
        const by = { namespace: this.#names.namespaceOf(answer.by.world), rank: answer.by.rank };
        return [join(proc(by), string(keys[index] as string), answer.value)];
      });
      if (found.length === 0) reply(waits ? STATUS.timeout : STATUS.notFound);
      else reply(found.length < keys.length ? STATUS.partialSuccess : STATUS.success, list(found));
    });
  }

  unpublish(reader: Reader, reply: Reply): void {
    const keys = readKeys(reader);
    const infos = readInfos(reader);
    if (keys.length === 0 || keys.length > MPI_LIMITS.maxNames) return reply(STATUS.badParameter);
    void Promise.all(keys.map((key) => this.#ask({ type: 'unpublish', key: this.#scoped(key, infos) }))).then(
      (answers) => reply(answers.every(({ type }) => type === 'done') ? STATUS.success : STATUS.notFound),
    );
  }

  /** The rank that was to publish may be dead, or the caller itself. */
  endWaits(): void {
    for (const end of this.#waits) end();
  }

  #ask(request: DynamicRequest): Promise<Answer> {
    return new Promise((resolve) => this.#job.requests.ask(this.#mpi.rank, request, resolve));
  }

  #await(lookup: Lookup, limitMs: number): Promise<Answer> {
    return new Promise((resolve) => {
      const stop = this.#job.requests.awaitName(this.#mpi.rank, lookup, (answer) => {
        timer?.cancel();
        this.#waits.delete(end);
        resolve(answer);
      });
      const end = (): void => {
        timer?.cancel();
        stop();
      };
      const timer = limitMs > 0 ? after(limitMs, end) : undefined;
      this.#waits.add(end);
    });
  }

  #scoped(key: string, infos: readonly Info[]): string {
    const scope = valueIn(infos, 'pmix.range') === OWN_NAMESPACE ? worldKey(this.#job.world.id) : '';
    return `pmix:${scope}:${key}`;
  }
}

/** At a port, Open MPI's one side leaves `PORT:accept` and takes `PORT:connect`, and the other does the reverse. */
function lookupOf(key: string): Lookup {
  const [, port, side] = /^(.*):(accept|connect)$/s.exec(key) ?? [];
  if (!side) return { type: 'lookup', key };
  return { type: 'lookup', key, inExchangeFor: `${port}:${side === 'accept' ? 'connect' : 'accept'}` };
}

/** The user that the caller claims to be. */
function skipUser(reader: Reader): void {
  reader.field().u32();
}

/** Unlike the items of other lists, each key is a field of its own. */
function readKeys(reader: Reader): string[] {
  skipUser(reader);
  return reader.repeat(reader.field().size(), () => reader.field().string());
}
