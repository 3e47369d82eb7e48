import { createConnection, type Socket } from 'node:net';
import { messageOf, OverlayError, type OverlayErrorCode } from '../../lib/errors.ts';
import * as protocol from '../../lib/jobs/mpi/client-protocol.ts';
import { MPI_LIMITS } from '../../lib/jobs/mpi/limits.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../../lib/promises.ts';
import { frameOf, measureFrame, parseFrame } from '../mpi/client/wire.ts';
import { FrameReader } from '../mpi/frames.ts';

export type ReplyOf<Type> = Extract<protocol.Reply, { type: Type }>;

type Call = Exclude<protocol.Request, { type: 'cancel' }>;
type WithoutId<Each> = Each extends unknown ? Omit<Each, 'id'> : never;

/** A process's connection to its daemon. It keeps the process alive only while a call waits. */
export class DaemonConnection {
  readonly #socket: Socket;
  readonly #welcome = deferred<ReplyOf<'welcome'>>();
  readonly #onFailure: (failure: ReplyOf<'failure'>) => void;
  readonly #calls = new Map<number, Deferred<Buffer>>();
  #nextId = 0;
  #closure: OverlayError | undefined;

  constructor(port: number, hello: protocol.Hello, onFailure: (failure: ReplyOf<'failure'>) => void) {
    this.#onFailure = onFailure;
    this.#socket = createConnection({ host: '127.0.0.1', port, noDelay: true });
    this.#socket.on('error', (error) => this.#lost(error));
    this.#socket.write(frameOf(hello));
    this.#listen().then(
      () => this.#lost('it closed the connection'),
      (error: unknown) => this.#lost(error),
    );
  }

  get welcome(): Promise<ReplyOf<'welcome'>> {
    return this.#welcome.promise;
  }

  call(request: WithoutId<Call>, signal: AbortSignal | undefined): Promise<Buffer> {
    const what = `the ${request.type}`;
    if (this.#closure) throw this.#closure;
    if (signal?.aborted) throw abortedError(what, signal);
    if (
      this.#calls.size >= MPI_LIMITS.maxOpenRequests ||
      this.#socket.writableLength > MPI_LIMITS.maxWorldBytes
    ) {
      throw new OverlayError(
        'OVERLOADED',
        `${this.#calls.size} calls are waiting; await them before making more`,
      );
    }
    const id = this.#nextId++;
    const answer = deferred<Buffer>();
    this.#calls.set(id, answer);
    this.#socket.ref().write(frameOf({ ...request, id }));
    watchSignal(answer.promise, signal, (fired) => {
      this.#socket.write(frameOf({ type: 'cancel', id }));
      this.#take(id)?.reject(abortedError(what, fired));
    });
    return answer.promise;
  }

  /** The calls that wait, and all later ones, reject with the first error that is given here. */
  close(error: OverlayError): void {
    this.#closure ??= error;
    this.#socket.destroy();
    this.#welcome.reject(this.#closure);
    for (const id of this.#calls.keys()) this.#take(id)?.reject(this.#closure);
  }

  async #listen(): Promise<void> {
    const frames = new FrameReader(this.#socket);
    for (;;) {
      const frame = await frames.next(measureFrame, MPI_LIMITS.maxWorldBytes);
      if (!frame) return;
      const reply = parseFrame(frame, protocol.reply);
      const body = await frames.next(
        () => (reply.type === 'done' ? reply.bytes : 0),
        MPI_LIMITS.maxWorldBytes,
      );
      if (body) this.#received(reply, body);
    }
  }

  #received(reply: protocol.Reply, body: Buffer): void {
    switch (reply.type) {
      case 'refused':
        return this.close(new OverlayError('JOIN_FAILED', `the daemon refused this rank: ${reply.reason}`));
      case 'welcome':
        this.#socket.unref();
        return this.#welcome.resolve(reply);
      case 'failure':
        return this.#onFailure(reply);
      case 'error': {
        const { id, code, message, failed } = reply;
        return this.#take(id)?.reject(new OverlayError(code as OverlayErrorCode, message, { failed }));
      }
      case 'done':
        return this.#take(reply.id)?.resolve(body);
    }
  }

  #take(id: number): Deferred<Buffer> | undefined {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    if (this.#calls.size === 0) this.#socket.unref();
    return call;
  }

  #lost(cause: unknown): void {
    this.close(new OverlayError('CLOSED', `this rank's daemon is out of reach: ${messageOf(cause)}`));
  }
}
