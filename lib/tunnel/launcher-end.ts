import type { ConnectionListener, Runtime, Timer } from '../runtime.ts';
import { TUNNEL_LIMITS } from './limits.ts';
import { type Carrier, Multiplexer } from './multiplexer.ts';
import { readSegment, writeSegment } from './segments.ts';
import type { TunnelStream } from './tunnel-stream.ts';

/**
 * - `vacant`: a login has found, on the daemon's own machine, that nothing listens at its door. Only this proves a death.
 * - `denied`: the host does not let the user in, and more tries could lock the user out.
 * - `broken`: anything else.
 */
export type CarrierEnd = 'vacant' | 'denied' | 'broken';

/** None of these is called after the carrier's `close`. */
export interface CarrierListener {
  /** A new login has reached the daemon. */
  opened(): void;
  /** Something has arrived, if only a part of a segment. */
  heard(): void;
  received(segment: Uint8Array): void;
  ended(cause: CarrierEnd, detail: string): void;
}

export type TunnelState = 'open' | 'broken' | 'mended';

export interface LauncherEndDeps extends Pick<Runtime, 'after' | 'defer'> {
  readonly beatMs: number;
  /** Absent if no second login is possible. `isFresh` asks not to share a connection, which may be the dead one. */
  readonly logIn?: ((door: string, isFresh: boolean, listener: CarrierListener) => Carrier) | undefined;
  called(stream: TunnelStream): void;
  changed(state: TunnelState): void;
  /** The first failure of each run of logins, and one that ends them. */
  loginFailed(detail: string): void;
  /** The way to a daemon that may be alive, or undefined once it is known to have ended. */
  doorChanged(door: string | undefined): void;
}

/**
 * The launcher's end of one daemon's tunnel. Once the tunnel is kept up, a carrier that closes or falls silent is
 * replaced by a new login. Dials wait for that, so the overlay sees a short silence and decides as it always does.
 */
export class LauncherEnd {
  readonly #deps: LauncherEndDeps;
  readonly #streams: Multiplexer;
  #door: string | undefined;
  #fate: 'alive' | 'dead' | 'given-up' = 'alive';
  #reported: TunnelState | undefined;
  /** Runs while the tunnel is kept up. It counts ticks and not time, which would pass while the launcher is stopped. */
  #watch: Timer | undefined;
  #missedBeats = 0;
  /** A login that is under way, or the pause before the next. */
  #login: Pick<Carrier, 'close'> | undefined;
  #failedLogins = 0;

  constructor(deps: LauncherEndDeps) {
    this.#deps = deps;
    this.#streams = new Multiplexer('launcher', (stream) => deps.called(stream));
  }

  /** Takes the connection that has started the daemon. */
  begin(carrier: Carrier): CarrierListener {
    this.#streams.attach(carrier);
    return this.#listenerOf(() => carrier);
  }

  /** A stream in this tunnel has opened. */
  noteUse(): void {
    if (this.#reported === undefined) this.#report('open');
  }

  keepUp(): void {
    if (this.#watch || this.#fate !== 'alive') return;
    this.#streams.carrier?.send(writeSegment('beat'));
    this.#watchLater();
    this.#review();
  }

  dial(address: string, listener: ConnectionListener): TunnelStream {
    const stream = this.#streams.dial(address, listener);
    if (!this.#streams.carrier) this.#deps.defer(() => this.#review());
    return stream;
  }

  /** Makes no more logins. The carrier is left to bring the daemon's last words. */
  giveUp(): void {
    this.#settle('given-up');
  }

  close(): void {
    this.#streams.detach();
    this.giveUp();
  }

  get #isSilent(): boolean {
    return this.#missedBeats >= TUNNEL_LIMITS.missedBeats;
  }

  #watchLater(): void {
    this.#watch = this.#deps.after(this.#deps.beatMs, () => {
      this.#missedBeats++;
      this.#watchLater();
      this.#review();
    });
  }

  /** Logs in if that is needed and possible, and otherwise fails the dials that wait in vain. */
  #review(): void {
    const { carrier } = this.#streams;
    if (this.#login || (carrier && !this.#isSilent)) return;
    const { logIn } = this.#deps;
    if (logIn && this.#door !== undefined && this.#watch && this.#fate === 'alive') {
      this.#report('broken');
      // A silent carrier stays until there is a new one, since it may only be slow.
      const isFresh = carrier !== undefined || this.#failedLogins > 0;
      const login: Carrier = logIn(
        this.#door,
        isFresh,
        this.#listenerOf(() => login),
      );
      this.#login = login;
    } else if (!carrier) this.#streams.endAll((stream) => this.#fail(stream));
  }

  #fail(stream: TunnelStream): void {
    if (this.#fate !== 'dead') return stream.end('broken', 'its ssh connection is gone');
    stream.sameMachine = true;
    stream.end('refused', 'its host says that it has ended');
  }

  #listenerOf(carrier: () => Carrier): CarrierListener {
    return {
      opened: () => {
        this.#login = undefined;
        this.#streams.attach(carrier());
        this.#hear();
      },
      heard: () => this.#hear(),
      received: (bytes) => this.#receive(bytes),
      ended: (cause, detail) => {
        if (carrier() === this.#login) return this.#loginEnded(cause, detail);
        this.#streams.detach();
        this.#review();
      },
    };
  }

  #hear(): void {
    this.#missedBeats = this.#failedLogins = 0;
    if (this.#reported === 'broken' && !this.#login) this.#report('mended');
  }

  #receive(bytes: Uint8Array): void {
    const segment = readSegment(bytes);
    if (segment === undefined) {
      this.#streams.detach();
      this.#review();
    } else if (segment.kind === 'door') this.#deps.doorChanged((this.#door = String(segment.body)));
    else if (segment.kind === 'bye') this.#settle('dead');
    else this.#streams.receive(segment);
  }

  #loginEnded(cause: CarrierEnd, detail: string): void {
    this.#login = undefined;
    if (cause === 'vacant') {
      this.#streams.detach();
      return this.#settle('dead');
    }
    if (this.#failedLogins++ === 0 || cause === 'denied') this.#deps.loginFailed(detail);
    if (cause === 'denied') return this.giveUp();
    const { firstReloginDelayMs, maxReloginDelayMs } = TUNNEL_LIMITS;
    const delayMs = Math.min(firstReloginDelayMs * 2 ** (this.#failedLogins - 1), maxReloginDelayMs);
    const pause = this.#deps.after(delayMs, () => {
      this.#login = undefined;
      this.#review();
    });
    this.#login = { close: () => pause.cancel() };
  }

  #settle(fate: 'dead' | 'given-up'): void {
    if (this.#fate !== 'dead') this.#fate = fate;
    if (fate === 'dead') this.#deps.doorChanged(undefined);
    this.#watch?.cancel();
    this.#login?.close();
    this.#login = undefined;
    this.#review();
  }

  #report(state: TunnelState): void {
    if (state !== this.#reported) this.#deps.changed((this.#reported = state));
  }
}
