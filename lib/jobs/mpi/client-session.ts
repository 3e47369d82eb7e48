import { OverlayError } from '../../errors.ts';
import { checkName } from '../../overlay/arguments.ts';
import { pack, WireError } from '../../overlay/wire/codec.ts';
import { fromRuns, inRuns, toRuns } from '../../overlay/wire/ranks.ts';
import { type Exit, isClean } from '../events.ts';
import { describeFailure } from '../text.ts';
import { type Hello, type Reply, type Request, VERSION } from './client-protocol.ts';
import type { Outcome } from './fences.ts';
import { MPI_LIMITS } from './limits.ts';
import type { MpiJob } from './mpi-job.ts';

type RequestOf<Type> = Extract<Request, { type: Type }>;

/** Writes to the rank's connection. Only a `done` has a body. */
export type SendReply = (reply: Reply, body?: Uint8Array) => void;

const NO_RESTART =
  'ranks that restart one by one cannot keep step in fences or keep their values; use --on-failure restart-all';

/** Undefined if the client may have a session. */
export function reasonToRefuse(job: MpiJob, { version }: Hello): string | undefined {
  if (version !== VERSION) {
    return `the client speaks version ${version} and the daemon ${VERSION}; use the same release of radixrun for both`;
  }
  if (job.world.origin)
    return 'a rank that MPI has spawned shares no values or fences with the launched ranks';
  return job.restartsSingly ? NO_RESTART : undefined;
}

/** The daemon's side of one connection from radixrun/client. */
export class RankSession {
  readonly #job: MpiJob;
  readonly #rank: number;
  readonly #send: SendReply;
  readonly #unwatch: () => void;
  /** The requests that have no answer yet. Those that can be withdrawn have a function for it. */
  readonly #open = new Map<number, (() => void) | undefined>();
  readonly #failed = new Set<number>();

  constructor(job: MpiJob, rank: number, send: SendReply) {
    this.#job = job;
    this.#rank = rank;
    this.#send = send;
    this.#unwatch = job.exchange.watchEnds((peer, exit) => this.#ended(peer, exit));
    // If this is the job's first connection, the exchange has yet to hear of the earlier ends.
    for (const [peer, exit] of job.world.exits) this.#ended(peer, exit);
    send({ type: 'welcome', size: job.size, attempt: job.world.id.attempt });
  }

  /** Throws for a request that radixrun/client would never make. The connection should then be closed. */
  handle(request: Request): void {
    const { id } = request;
    if (request.type === 'cancel') {
      this.#open.get(id)?.();
      return void this.#open.delete(id);
    }
    if (this.#open.has(id)) throw new WireError('two requests have one id');
    if (this.#open.size >= MPI_LIMITS.maxOpenRequests) throw new WireError('too many requests are open');
    this.#open.set(id, undefined);
    if (request.type === 'put') this.#put(request);
    else if (request.type === 'get') this.#get(request);
    else this.#fence(request);
  }

  closed(): void {
    this.#unwatch();
    for (const withdraw of this.#open.values()) withdraw?.();
    this.#open.clear();
  }

  #put({ id, key, value }: RequestOf<'put'>): void {
    const put = { rank: this.#rank, owner: this.#rank, key: scoped(key), value: bounded(value) };
    this.#job.exchange.put(put, (error) => this.#settle(id, error ?? new Uint8Array()));
  }

  #get({ id, rank, key }: RequestOf<'get'>): void {
    if (rank >= this.#job.size) throw new WireError('a get names no rank of the job');
    const withdraw = this.#job.exchange.get(rank, scoped(key), (value) => {
      if (value) return this.#settle(id, value);
      const message = `rank ${rank} ended without putting ${JSON.stringify(key)}`;
      this.#settle(id, new OverlayError('PEER_FAILED', message, { failed: [rank] }));
    });
    if (withdraw) this.#open.set(id, withdraw);
  }

  #fence({ id, name, members, data }: RequestOf<'fence'>): void {
    const { size, exchange } = this.#job;
    const listed = members.reduce((sum, [, count]) => sum + count, 0);
    const isWithin = listed <= size && members.every(([first, count]) => first + count <= size);
    if (!isWithin || !inRuns(members, this.#rank)) throw new WireError('a fence has the wrong members');
    const arrival = { name: scoped(name), members: toRuns(fromRuns(members)), data: data && bounded(data) };
    exchange.fence({ rank: this.#rank, ...arrival }, (outcome) =>
      this.#settle(id, outcome instanceof OverlayError ? outcome : packed(outcome)),
    );
  }

  #ended(rank: number, exit: Exit): void {
    if (isClean(exit) || this.#failed.has(rank)) return;
    this.#failed.add(rank);
    const host = this.#job.world.ranks[rank]?.host ?? '';
    const message = describeFailure({ exit, host, ranks: [rank], attempt: 1, atMs: 0 }, 'rank');
    this.#send({ type: 'failure', rank, host, status: exit.status, message });
  }

  #settle(id: number, answer: Uint8Array | OverlayError): void {
    if (!this.#open.delete(id)) return;
    if (answer instanceof OverlayError) {
      this.#send({ type: 'error', id, code: answer.code, message: answer.message, failed: answer.failed });
    } else {
      this.#send({ type: 'done', id, bytes: answer.length }, answer);
    }
  }
}

/** All of a host's ranks in a fence get the same outcome, which is packed once. */
const packedOutcomes = new WeakMap<Outcome, Buffer>();

function packed(outcome: Outcome): Buffer {
  const bytes =
    packedOutcomes.get(outcome) ?? Buffer.from(pack({ data: outcome.data, absent: outcome.absent }));
  packedOutcomes.set(outcome, bytes);
  return bytes;
}

/** Keeps users' names apart from those of the MPI libraries. */
function scoped(name: string): string {
  return `client:${checkName('a name', name)}`;
}

function bounded(bytes: Uint8Array): Uint8Array {
  // An encoded payload has one byte in front.
  if (bytes.length > MPI_LIMITS.maxValueBytes + 1) throw new WireError('a value is too large');
  return bytes;
}
