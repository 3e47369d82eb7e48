import { messageOf } from '../../errors.ts';
import { decodePayload, encodePayload } from '../../overlay/wire/payload.ts';
import { type Deferred, deferred } from '../../promises.ts';
import type { Connection, ConnectionListener } from '../../runtime.ts';
import { conforms } from '../../validation.ts';
import type { LocalJobHandle } from '../client/handle.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { CallHandler } from './calls.ts';
import type { ServingContext } from './context.ts';
import type { EventHistory } from './history.ts';
import { DVM_LIMITS } from './limits.ts';
import { NewsGate } from './news-gate.ts';
import type { FromDvm, JobNews } from './protocol.ts';
import type { JobFollower } from './relay.ts';
import type { JobRelays } from './relays.ts';
import { type OwnerCommand, type Request, type ToDvm, toDvm } from './to-dvm.ts';

export interface SessionContext extends Pick<ServingContext, 'clock' | 'log'> {
  readonly jobs: Pick<ServingContext['jobs'], 'confirm' | 'put'>;
}

/** What a session needs of its server. */
export interface SessionServices {
  readonly calls: Pick<CallHandler, 'answer'>;
  readonly relays: Pick<JobRelays, 'own' | 'read' | 'get'>;
  readonly history: Pick<EventHistory, 'latest' | 'watch'>;
  /** The client has gone, or has been dropped. */
  ended(): void;
}

/** The daemon's side of one client's connection. */
export class DvmSession implements ConnectionListener, JobFollower {
  readonly #connection: Connection;
  readonly #context: SessionContext;
  readonly #services: SessionServices;
  readonly #news: NewsGate;
  /** The job that the client owns or reads. Only an owner has a handle. */
  #token: string | undefined;
  #handle: LocalJobHandle | undefined;
  #piece: Deferred<Uint8Array | null> | undefined;
  #unwatch: (() => void) | undefined;
  #holdsDvm = false;
  #suspended = false;
  #silentChecks = 0;
  /** What has been sent since the connection last had room. */
  #unsentBytes = 0;
  #over = false;

  constructor(connection: Connection, context: SessionContext, services: SessionServices) {
    this.#context = context;
    this.#connection = connection;
    this.#services = services;
    this.#news = new NewsGate(
      () => context.jobs.confirm(),
      (news) => this.send(news),
    );
  }

  get isThere(): boolean {
    return !this.#over;
  }

  tell(news: JobNews): void {
    this.#news.pass(news);
  }

  send(message: FromDvm): void {
    if (this.#over) return;
    const bytes = encodePayload(message);
    this.#unsentBytes = this.#connection.send(bytes) ? 0 : this.#unsentBytes + bytes.length;
    // The drop is deferred, because the caller may be in the middle of a loop over the job's followers.
    if (this.#unsentBytes > DVM_LIMITS.unsentBytes)
      this.#context.clock.defer(() => this.#drop('it reads too slowly'));
  }

  async *readFile(index: number): AsyncGenerator<Uint8Array> {
    for (let first = true; ; first = false) {
      // If the connection ends, this never settles: the client's next one sends the files anew.
      this.#piece = deferred();
      this.send({ type: 'file-wanted', index, first });
      const bytes = await this.#piece.promise;
      if (bytes === null) return;
      yield bytes;
    }
  }

  /** Called at a fixed interval. A client that has suspended its job has stopped itself too, and may be silent. */
  checkAlive(): void {
    if (!this.#suspended && ++this.#silentChecks > DVM_LIMITS.silentChecks) this.#drop('it has gone silent');
  }

  /** The daemon has closed, and the client will go to another. */
  close(): void {
    this.#over = true;
    this.#connection.close();
  }

  opened(): void {}

  drained(): void {
    this.#unsentBytes = 0;
  }

  received(bytes: Uint8Array): void {
    this.#silentChecks = 0;
    try {
      const message = decodePayload(bytes);
      if (!conforms(toDvm, message)) throw new Error('its message is malformed');
      this.#dispatch(message);
    } catch (error) {
      this.#drop(messageOf(error));
    }
  }

  ended(): void {
    if (this.#over) return;
    this.#over = true;
    this.#unwatch?.();
    this.#services.ended();
    if (this.#token !== undefined) this.#services.relays.get(this.#token)?.left(this, this.#comebackMs);
    if (this.#holdsDvm) void this.#context.jobs.put({ type: 'stop', signal: 'SIGTERM' });
  }

  /**
   * A client that ends closes its connection. A reset from another machine may be the work of a firewall. Unanswered
   * probes may be an outage, after which a stopped client cannot come back until it goes on.
   */
  get #comebackMs(): number {
    const { hungUp, sameMachine, timedOut } = this.#connection;
    if (timedOut && this.#suspended) return JOB_LIMITS.suspendedClientWaitMs;
    return hungUp || sameMachine ? DVM_LIMITS.comebackMs : DVM_LIMITS.resetComebackMs;
  }

  #drop(reason: string): void {
    if (this.#over) return;
    this.#context.log.warn({ remote: this.#connection.remote, reason }, 'dropped a client');
    this.#connection.abort();
    this.ended();
  }

  #dispatch(message: ToDvm): void {
    const { relays, history } = this.#services;
    switch (message.type) {
      case 'ping':
        return this.send({ type: 'pong' });
      case 'call':
        return this.#call(message.id, message.request);
      case 'own':
        return this.#own(message);
      case 'read':
        return relays.read(this.#follow(message.token), this);
      case 'command':
        return this.#handle && this.#command(this.#handle, message.command);
      case 'confirm':
        return relays.get(this.#token ?? '')?.confirmed(this);
      case 'piece':
        return message.error === null
          ? this.#piece?.resolve(message.bytes)
          : this.#piece?.reject(new Error(message.error));
      case 'watch':
        this.send({ type: 'events', events: history.latest, past: true });
        this.#unwatch ??= history.watch((event) =>
          this.send({ type: 'events', events: [event], past: false }),
        );
    }
  }

  #call(id: number, request: Request): void {
    const answer = (value: unknown, error: string | null = null): void =>
      this.send({ type: 'answer', id, value, error });
    if (request.type === 'hold') {
      this.#holdsDvm = request.held;
      return answer(null);
    }
    this.#services.calls.answer(request).then(answer, (error: unknown) => answer(null, messageOf(error)));
  }

  /** A stopped client cannot ping, but its machine still answers probes. */
  #setSuspended(suspended: boolean): void {
    this.#suspended = suspended;
    this.#connection.probeHost(suspended ? DVM_LIMITS.silentChecks * DVM_LIMITS.checkMs : null);
  }

  #follow(token: string): string {
    if (this.#token !== undefined) throw new Error('it asked for a second job');
    return (this.#token = token);
  }

  #own({ token, spec, input }: Extract<ToDvm, { type: 'own' }>): void {
    this.#follow(token);
    let handle: LocalJobHandle;
    try {
      handle = this.#handle = this.#services.relays.own(token, spec, this);
    } catch (error) {
      return this.send({ type: 'failed', message: messageOf(error) });
    }
    handle.resumeStdin(input.offset);
    const room = input.pieces.map((bytes) => handle.writeStdin(bytes)).at(-1);
    if (input.ended) handle.endStdin();
    else void room?.then((more) => this.#tellRoom(handle, more));
  }

  /** The client asks again at its next daemon. A no from this one would make it stop feeding a job that goes on. */
  #tellRoom(handle: LocalJobHandle, more: boolean): void {
    if (!handle.hasLostJob) this.send({ type: 'stdin-room', more });
  }

  #command(handle: LocalJobHandle, command: OwnerCommand): void {
    switch (command.type) {
      case 'stdin':
        if (command.bytes === null) return handle.endStdin();
        return void handle.writeStdin(command.bytes).then((more) => this.#tellRoom(handle, more));
      case 'signal':
        return handle.signal(command.name, command.rank ?? undefined);
      case 'suspend':
        this.#setSuspended(true);
        return void handle.suspend().then(() => this.send({ type: 'suspended' }));
      case 'resume':
        this.#setSuspended(false);
        return handle.resume();
      case 'cancel':
        return handle.cancel({ status: command.status, signal: command.signal });
      case 'discard':
        return this.#services.relays.get(this.#token ?? '')?.discard(this);
      case 'offer':
        return handle.offerHosts(command.hosts);
      case 'crash':
        return handle.crashDaemon(command.daemon);
    }
  }
}
