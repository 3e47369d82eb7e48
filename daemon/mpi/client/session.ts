// The daemon's side of radixrun/client.

import { checkName } from '../../../lib/arguments.ts';
import { OverlayError } from '../../../lib/errors.ts';
import type { Exit } from '../../../lib/jobs/events.ts';
import { describeFailure } from '../../../lib/jobs/words.ts';
import { fromRuns, inRuns, toRuns } from '../../../lib/overlay/wire/ranks.ts';
import { pack, WireError } from '../../../lib/overlay/wire/codec.ts';
import * as protocol from './protocol.ts';
import type { Connection, Session } from '../connection.ts';
import type { Outcome } from '../exchange/fences.ts';
import { MPI_LIMITS } from '../limits.ts';
import type { HostedWorld } from '../world.ts';

type Asked<Type> = Extract<protocol.Request, { type: Type }>;

const NO_RESTART =
  'ranks that restart one by one cannot keep step in fences or keep their values; use --on-failure restart-all';

export function refusal(reason: string): Buffer {
  return protocol.frameOf({ type: 'refused', reason });
}

/** Returns the reason if it refuses. A rank may have many of these connections. */
export function admitClient(
  hosted: HostedWorld,
  connection: Connection,
  hello: protocol.Hello,
): string | undefined {
  const { rank, version } = hello;
  if (version !== protocol.VERSION) {
    return `the client speaks version ${version} and the daemon ${protocol.VERSION}; use the same release of radixrun for both`;
  }
  if (hosted.restartsSingly) return NO_RESTART;
  void hosted.serve(connection, new ClientSession(hosted, connection, rank), {
    rank,
    protocol: 'radixrun/client',
    measure: protocol.measureFrame,
    maxBytes: MPI_LIMITS.maxRequestBytes,
  });
  return undefined;
}

class ClientSession implements Session {
  readonly #hosted: HostedWorld;
  readonly #connection: Connection;
  readonly #rank: number;
  readonly #unwatch: () => void;
  /** The requests that have no answer yet. Those that can be withdrawn have a function for it. */
  readonly #open = new Map<number, (() => void) | undefined>();

  constructor(hosted: HostedWorld, connection: Connection, rank: number) {
    this.#hosted = hosted;
    this.#connection = connection;
    this.#rank = rank;
    this.#unwatch = hosted.exchange.watchEnds((peer, exit) => this.#ended(peer, exit));
    this.#send({ type: 'welcome', size: hosted.size, attempt: hosted.world.attempt });
  }

  handle(frame: Buffer): void {
    const request = protocol.parseFrame(frame, protocol.request);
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

  #put({ id, key, value }: Asked<'put'>): void {
    const put = { rank: this.#rank, owner: this.#rank, key: scoped(key), value: bounded(value) };
    this.#hosted.exchange.put(put, (error) => this.#settle(id, error ?? new Uint8Array()));
  }

  #get({ id, rank, key }: Asked<'get'>): void {
    if (rank >= this.#hosted.size) throw new WireError('a get names no rank of the job');
    const withdraw = this.#hosted.exchange.get(rank, scoped(key), (value) => {
      if (value) return this.#settle(id, value);
      const message = `rank ${rank} ended without putting ${JSON.stringify(key)}`;
      this.#settle(id, new OverlayError('PEER_FAILED', message, { failed: [rank] }));
    });
    if (withdraw) this.#open.set(id, withdraw);
  }

  #fence({ id, name, members, data }: Asked<'fence'>): void {
    const { size, exchange } = this.#hosted;
    const listed = members.reduce((sum, [, count]) => sum + count, 0);
    const isWithin = listed <= size && members.every(([first, count]) => first + count <= size);
    if (!isWithin || !inRuns(members, this.#rank)) throw new WireError('a fence has the wrong members');
    const arrival = { name: scoped(name), members: toRuns(fromRuns(members)), data: data && bounded(data) };
    exchange.fence({ rank: this.#rank, ...arrival }, (outcome) =>
      this.#settle(id, outcome instanceof OverlayError ? outcome : packed(outcome)),
    );
  }

  #ended(rank: number, exit: Exit): void {
    if (exit.kind === 'exited' && exit.status === 0) return;
    const host = this.#hosted.world.ranks[rank]?.host ?? '';
    const message = describeFailure({ exit, host, ranks: [rank], attempt: 1, atMs: 0 }, 'rank');
    this.#send({ type: 'failure', rank, host, status: exit.status, message });
  }

  #settle(id: number, answer: Uint8Array | OverlayError): void {
    if (!this.#open.delete(id)) return;
    if (answer instanceof OverlayError) {
      this.#send({ type: 'error', id, code: answer.code, message: answer.message, failed: answer.failed });
    } else {
      this.#connection.write(protocol.frameOf({ type: 'done', id, bytes: answer.length }), answer);
    }
  }

  #send(reply: protocol.Reply): void {
    this.#connection.write(protocol.frameOf(reply));
  }
}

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
