import { EventEmitter } from 'node:events';
import { OverlayError } from '../../lib/errors.ts';
import { fenceResult, VERSION } from '../../lib/jobs/mpi/client-protocol.ts';
import { MPI_LIMITS } from '../../lib/jobs/mpi/limits.ts';
import { numbered } from '../../lib/jobs/text.ts';
import { checkName } from '../../lib/overlay/arguments.ts';
import type { CallOptions, FailurePolicy } from '../../lib/overlay/types.ts';
import { unpack } from '../../lib/overlay/wire/codec.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { type Runs, toRuns } from '../../lib/overlay/wire/ranks.ts';
import { abortedError, watchSignal } from '../../lib/promises.ts';
import * as v from '../../lib/valibot.ts';
import {
  abortSignal,
  checked,
  oneOf,
  optionsObject,
  type Schema,
  wholeNumber,
} from '../../lib/validation.ts';
import { SERVER_VARIABLE } from '../mpi/client/wire.ts';
import { DaemonConnection, type ReplyOf } from './connection.ts';

const callOptions = optionsObject({ signal: v.optional(abortSignal) });

/** `members` is checked apart, because its bounds depend on the job's size. */
const fenceOptions = optionsObject({
  data: v.optional(v.unknown()),
  members: v.optional(v.unknown()),
  onFailure: v.nullish(oneOf('error', 'continue')),
  signal: v.optional(abortSignal),
});

export interface RankFailure {
  readonly rank: number;
  readonly host: string;
  /** As a shell would give it, and 123 for a rank that was lost with its host. */
  readonly status: number;
  /** One line for people. */
  readonly message: string;
}

export interface JobEvents {
  /** A rank has ended with anything but status 0. All ranks hear the same failures in the same order. */
  failure: [failure: RankFailure];
}

export interface RankFenceOptions<T = unknown> extends CallOptions {
  readonly data?: T;
  /** The ranks that take part, this one among them. By default all. */
  readonly members?: readonly number[] | undefined;
  /** What it means that a member ended without entering: `FENCE_FAILED` (the default), or a place in `failed`. */
  readonly onFailure?: FailurePolicy | undefined;
}

export interface RankFenceResult<T = unknown> {
  /** The data of each member that gave some, in rank order. */
  readonly data: Map<number, T>;
  readonly failed: readonly number[];
}

/** Connects a rank that radixrun started, or a child of one, to its job. */
export function connect(options: CallOptions = {}): Promise<Job> {
  return Job.connect(options);
}

/** A job as one of its ranks sees it. It keeps the process alive only while a call waits. */
export class Job extends EventEmitter<JobEvents> {
  readonly rank: number;
  readonly #connection: DaemonConnection;
  readonly #failed = new Set<number>();
  #facts = { size: 0, attempt: 0 };

  private constructor() {
    super();
    const { [SERVER_VARIABLE]: server = '', RADIXRUN_RANK: rank = '' } = process.env;
    const [, namespace, port] = /^(.+):(\d{1,5})$/.exec(server) ?? [];
    if (namespace === undefined || !/^\d+$/.test(rank)) {
      const message = `this process is not a rank of a radixrun job (a task is none): ${SERVER_VARIABLE} is not set`;
      throw new OverlayError('JOIN_FAILED', message);
    }
    this.rank = Number(rank);
    const hello = { version: VERSION, namespace, rank: this.rank };
    this.#connection = new DaemonConnection(Number(port), hello, (failure) => this.#rankFailed(failure));
  }

  /** @internal */
  static async connect(options: CallOptions): Promise<Job> {
    const { signal } = checked('the options of connect', callOptions, options);
    if (signal?.aborted) throw abortedError('connecting', signal);
    const job = new Job();
    const connection = job.#connection;
    watchSignal(connection.welcome, signal, (fired) => connection.close(abortedError('connecting', fired)));
    job.#facts = await connection.welcome;
    return job;
  }

  get size(): number {
    return this.#facts.size;
  }

  /** From 1. Each attempt of `restart-all` begins without values, fences or failures. */
  get attempt(): number {
    return this.#facts.attempt;
  }

  /** The ranks that have failed so far, sorted. Those that failed before `connect` have no event. */
  get failed(): number[] {
    return [...this.#failed].sort((a, b) => a - b);
  }

  /**
   * Waits until each member has made its next call with this name and these members, or has ended.
   * All get the same data and the same `failed`. An aborted call stays entered.
   */
  async fence<T = unknown>(name = 'fence', options: RankFenceOptions<T> = {}): Promise<RankFenceResult<T>> {
    checkName('the name of a fence', name);
    const { signal, onFailure, members: listed } = checked('the options of fence', fenceOptions, options);
    const members = this.#membersOf(listed);
    const own = options.data === undefined ? null : encodePayload(options.data, MPI_LIMITS.maxValueBytes);
    const answer = await this.#connection.call({ type: 'fence', name, members, data: own }, signal);
    const { data, absent: failed } = unpack(answer, fenceResult, "a fence's result");
    if (failed.length > 0 && onFailure !== 'continue') {
      const message = `the fence ${JSON.stringify(name)} failed: ${numbered('rank', failed)} ended before entering it`;
      throw new OverlayError('FENCE_FAILED', message, { failed });
    }
    return { data: new Map(data.map(([rank, bytes]) => [rank, decodePayload(bytes, true) as T])), failed };
  }

  /** Publishes a value under this rank's name. Once this resolves, it outlives the rank and its host. */
  async put(key: string, value: unknown, options: CallOptions = {}): Promise<void> {
    checkName('key', key);
    const { signal } = checked('the options of put', callOptions, options);
    await this.#connection.call(
      { type: 'put', key, value: encodePayload(value, MPI_LIMITS.maxValueBytes) },
      signal,
    );
  }

  /** Waits until the rank has put the key. Rejects with `PEER_FAILED` if it ends without. */
  async get<T = unknown>(rank: number, key: string, options: CallOptions = {}): Promise<T> {
    checked('rank', this.#rankSchema(), rank);
    checkName('key', key);
    const { signal } = checked('the options of get', callOptions, options);
    const value = await this.#connection.call({ type: 'get', rank, key }, signal);
    return decodePayload(value) as T;
  }

  /** Calls that wait reject with `CLOSED`. The rank stays in the job until its process ends. */
  close(): Promise<void> {
    this.#connection.close(new OverlayError('CLOSED', 'this connection to the job is closed'));
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #rankSchema(): Schema<number> {
    return wholeNumber(0, this.size - 1);
  }

  #membersOf(listed: unknown): Runs {
    if (listed === undefined) return [[0, this.size]];
    const members = checked('members', v.array(this.#rankSchema(), 'an array of ranks'), listed);
    if (members.includes(this.rank)) return toRuns(members);
    throw new OverlayError('BAD_ARGUMENT', `members must include the caller's own rank, ${this.rank}`);
  }

  #rankFailed({ rank, host, status, message }: ReplyOf<'failure'>): void {
    this.#failed.add(rank);
    // On a stack of its own, a listener's error is an uncaught exception like any other, and breaks no call.
    queueMicrotask(() => this.emit('failure', { rank, host, status, message }));
  }
}
