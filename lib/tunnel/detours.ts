import type { Connection, ConnectionListener, EndCause, Runtime, Timer } from '../runtime.ts';
import { isEnclosed } from './addresses.ts';
import { TUNNEL_LIMITS } from './limits.ts';

export interface DirectConnection extends Connection {
  /** Whether a machine has taken the dial, and not ended it since. Its daemon may be too busy to open it yet. */
  readonly isAnswered: boolean;
}

export interface DetoursDeps extends Pick<Runtime, 'after' | 'defer'> {
  direct(address: string, listener: ConnectionListener): DirectConnection;
  tunnel(address: string, listener: ConnectionListener): Connection;
  /**
   * Whether to try the tunnel also for an address that the network has reached before. Daemon 0 does once tunnels are
   * in use: a daemon whose parent reaches it through one has no lifeline, so only a login can prove its death.
   */
  doubtsNetwork?(): boolean;
}

type Way = 'direct' | 'tunnel';

/**
 * Chooses the way of each dial, for a daemon that has both a network and a tunnel. An address that the network has
 * reached once is dialled only there, so a failure on a working network is seen as it is without tunnels.
 */
export class Detours {
  readonly #deps: DetoursDeps;
  readonly #known: Map<string, Way>;

  constructor(deps: DetoursDeps, onlyDirect: readonly string[] = []) {
    this.#deps = deps;
    this.#known = new Map(onlyDirect.map((address) => [address, 'direct']));
  }

  dial(address: string, listener: ConnectionListener): Connection {
    const deps = this.#deps;
    const known = this.#known.get(address);
    if (known === 'direct' && !deps.doubtsNetwork?.()) return deps.direct(address, listener);
    if (isEnclosed(address)) return deps.tunnel(address, listener);
    const patienceMs = known === 'tunnel' ? 0 : TUNNEL_LIMITS.detourMs;
    return new TwoWayDial(deps, address, patienceMs, listener, (way) => this.#known.set(address, way));
  }

  /** Takes the tunnel only to an address that has needed it before. */
  dialCheaply(address: string, listener: ConnectionListener): Connection {
    const needsTunnel = isEnclosed(address) || this.#known.get(address) === 'tunnel';
    return needsTunnel ? this.dial(address, listener) : this.#deps.direct(address, listener);
  }
}

/** Dials on the network, and through the tunnel too if that fails or stays unanswered. It becomes the first that opens. */
class TwoWayDial implements Connection {
  readonly #deps: DetoursDeps;
  readonly #address: string;
  readonly #listener: ConnectionListener;
  readonly #won: (way: Way) => void;
  readonly #direct: DirectConnection;
  readonly #timer: Timer;
  #tunnel: Connection | undefined;
  #tunnelFailed = false;
  #directFailure: [EndCause, string] | undefined;
  #chosen: Connection;
  #isDecided = false;

  constructor(
    deps: DetoursDeps,
    address: string,
    patienceMs: number,
    listener: ConnectionListener,
    won: (way: Way) => void,
  ) {
    this.#deps = deps;
    this.#address = address;
    this.#listener = listener;
    this.#won = won;
    this.#chosen = this.#direct = deps.direct(address, this.#listenerOf('direct'));
    // The answer may be waiting unread, if this process has been busy.
    this.#timer = deps.after(patienceMs, () => deps.defer(() => this.#direct.isAnswered || this.#detour()));
  }

  get localHost(): string | undefined {
    return this.#chosen.localHost;
  }

  get remote(): string {
    return this.#chosen.remote;
  }

  get sameMachine(): boolean {
    return this.#chosen.sameMachine === true;
  }

  get hungUp(): boolean {
    return this.#chosen.hungUp === true;
  }

  get timedOut(): boolean {
    return this.#chosen.timedOut === true;
  }

  send(batch: Uint8Array): boolean {
    return this.#chosen.send(batch);
  }

  probeHost(idleMs: number | null): void {
    this.#chosen.probeHost(idleMs);
  }

  close(): void {
    this.#decide(this.#chosen);
    this.#chosen.close();
  }

  abort(): void {
    this.#decide(this.#chosen);
    this.#chosen.abort();
  }

  #detour(): void {
    if (!this.#isDecided) this.#tunnel ??= this.#deps.tunnel(this.#address, this.#listenerOf('tunnel'));
  }

  #decide(chosen: Connection): void {
    this.#isDecided = true;
    this.#chosen = chosen;
    this.#timer.cancel();
    for (const other of [this.#direct, this.#tunnel]) if (other !== chosen) other?.abort();
  }

  #listenerOf(way: Way): ConnectionListener {
    const listener = this.#listener;
    const own = (): Connection => (way === 'direct' ? this.#direct : (this.#tunnel as Connection));
    return {
      opened: () => {
        this.#decide(own());
        this.#won(way);
        listener.opened();
      },
      received: (batch) => listener.received(batch),
      drained: () => listener.drained(),
      ended: (cause, detail) => {
        // A refusal by the callee's own machine is the last word, whichever way it has come.
        if (!this.#isDecided && !(cause === 'refused' && own().sameMachine))
          return this.#failed(way, cause, detail);
        this.#decide(own());
        listener.ended(cause, detail);
      },
    };
  }

  #failed(way: Way, cause: EndCause, detail: string): void {
    if (way === 'direct') this.#directFailure = [cause, detail];
    else this.#tunnelFailed = true;
    if (!this.#directFailure || !this.#tunnelFailed) return this.#detour();
    this.#decide(this.#direct);
    this.#listener.ended(...this.#directFailure);
  }
}
