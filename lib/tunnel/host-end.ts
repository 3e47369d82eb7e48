import type { Connection, ConnectionListener, Runtime, Timer } from '../runtime.ts';
import { type Carrier, Multiplexer } from './multiplexer.ts';
import { readSegment, writeSegment } from './segments.ts';
import type { TunnelStream } from './tunnel-stream.ts';

export interface HostEndDeps extends Pick<Runtime, 'after' | 'defer'> {
  readonly beatMs: number;
  accept(connection: Connection): ConnectionListener;
  /** Called once, when the tunnel is first used. It is time to open the door for later logins. */
  woken(): void;
  /** See `isCutOff`. */
  cutOff(): void;
}

/** A daemon's end of its tunnel to the launcher. It sends nothing until one of the two needs the tunnel. */
export class HostEnd {
  readonly #deps: HostEndDeps;
  readonly #streams = new Multiplexer('host', (stream) => this.#answer(stream));
  #beat: Timer | undefined;
  /** Whether the launcher replaces a broken carrier, so that a dial may wait for that. */
  #isKeptUp = false;
  #isClosed = false;
  #isOrphaned = false;

  constructor(deps: HostEndDeps) {
    this.#deps = deps;
  }

  /** Whether the launcher has sent word that it has ended. A carrier that closes does not show that. */
  get isOrphaned(): boolean {
    return this.#isOrphaned;
  }

  /** Whether the carrier is gone, and the launcher will not make another. */
  get isCutOff(): boolean {
    return !this.#streams.carrier && !this.#isKeptUp;
  }

  /** The carrier takes the place of any earlier one. */
  attach(carrier: Carrier): void {
    if (this.#isClosed) carrier.close();
    else this.#streams.attach(carrier);
  }

  receive(carrier: Carrier, bytes: Uint8Array): void {
    if (carrier !== this.#streams.carrier) return;
    const segment = readSegment(bytes);
    if (segment === undefined) return this.lose(carrier);
    this.#wake();
    if (segment.kind === 'beat') this.#isKeptUp = true;
    else this.#streams.receive(segment);
  }

  lose(carrier: Carrier): void {
    if (carrier !== this.#streams.carrier) return;
    this.#streams.detach();
    if (this.isCutOff) this.#deps.cutOff();
  }

  /** `door` is for the launcher to hand to its later logins. They must find it open from now on. */
  announce(door: string): void {
    this.#streams.carrier?.send(writeSegment('door', 0, door));
  }

  dial(address: string, listener: ConnectionListener): Connection {
    if (this.#streams.carrier) this.#wake();
    const stream = this.#streams.dial(address, listener);
    if (this.#isOrphaned) this.#deps.defer(() => refuse(stream));
    else if (this.isCutOff) this.#deps.defer(() => stream.end('broken', 'its ssh connection is gone'));
    return stream;
  }

  /** The launcher has ended, and with it daemon 0. Every dial is refused from now on, as if on this machine. */
  orphan(): void {
    this.#isOrphaned = true;
    this.#streams.detach();
    this.#streams.endAll(refuse);
  }

  /** Call it when the daemon has closed. */
  close(): void {
    this.#isClosed = true;
    if (this.#beat) this.#streams.carrier?.send(writeSegment('bye'));
    this.#beat?.cancel();
    this.#streams.detach();
  }

  #wake(): void {
    if (this.#beat || this.#isClosed) return;
    this.#beatLater();
    this.#deps.woken();
  }

  #beatLater(): void {
    this.#beat = this.#deps.after(this.#deps.beatMs, () => {
      this.#streams.carrier?.send(writeSegment('beat'));
      this.#beatLater();
    });
  }

  #answer(stream: TunnelStream): void {
    stream.reportTo(this.#deps.accept(stream));
    stream.answer();
  }
}

function refuse(stream: TunnelStream): void {
  stream.sameMachine = true;
  stream.end('refused', 'the launcher has ended');
}
