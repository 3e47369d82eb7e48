// A launcher and its daemons with real tunnels between them. Only ssh is modelled: a login is a connection to a
// second process of the host, the door, which lives and dies with the daemon.
import { Engine } from '../../lib/overlay/engine.ts';
import type { Connection, ConnectionListener, Runtime } from '../../lib/runtime.ts';
import { enclosedHost } from '../../lib/tunnel/addresses.ts';
import { Detours, type DirectConnection } from '../../lib/tunnel/detours.ts';
import { HostEnd } from '../../lib/tunnel/host-end.ts';
import { type CarrierListener, LauncherEnd } from '../../lib/tunnel/launcher-end.ts';
import type { Carrier } from '../../lib/tunnel/multiplexer.ts';
import { Relay } from '../../lib/tunnel/relay.ts';
import { SimDaemon } from '../daemon.ts';
import type { Network } from '../world/network.ts';
import { Process } from '../world/process.ts';

/** As the launcher sets it for the default keepalives. */
const BEAT_MS = 1250;

export interface TunnelledHost {
  readonly daemon: SimDaemon;
  readonly door: Process;
  readonly end: HostEnd;
  /** The present ssh connection passes nothing any more, and neither end is told. */
  wedge(): void;
}

function clockOf(process: Process): Pick<Runtime, 'after' | 'defer'> {
  return { after: (delayMs, run) => process.after(delayMs, run), defer: (run) => process.defer(run) };
}

function runtimeOf(process: Process, dialer: Pick<Runtime, 'dial'>): Runtime {
  return { ...clockOf(process), now: () => process.now(), dial: dialer.dial.bind(dialer), log: process.log };
}

function detoursOf(process: Process, tunnel: Relay | HostEnd, onlyDirect: string[]): Detours {
  const direct = (address: string, listener: ConnectionListener): DirectConnection =>
    Object.assign(process.dial(address, listener), { isAnswered: false });
  const doubtsNetwork = (): boolean => tunnel instanceof Relay && tunnel.isNeeded;
  return new Detours(
    { ...clockOf(process), direct, doubtsNetwork, tunnel: tunnel.dial.bind(tunnel) },
    onlyDirect,
  );
}

export class TunnelledOverlay {
  readonly root: SimDaemon;
  readonly #network: Network;
  readonly #relay: Relay;
  #processes = 0;

  constructor(network: Network, size: number) {
    this.#network = network;
    const process = this.#spawn();
    const { address } = process.host;
    const accept = (connection: Connection): ConnectionListener => engine.accept(connection);
    this.#relay = new Relay({ ...clockOf(process), isRoot: (each) => each === address, accept });
    const runtime = runtimeOf(process, detoursOf(process, this.#relay, []));
    const engine: Engine = new Engine(runtime, { nonce: 'root', address: () => address });
    process.service = accept;
    engine.found({ size, radix: 2, survivors: 'root' });
    this.root = new SimDaemon(engine, process);
  }

  async add(rank: number, isEnclosed: boolean): Promise<TunnelledHost> {
    const [process, door] = [this.#spawn(), this.#spawn()];
    const address = isEnclosed ? `${enclosedHost(rank, 'sim')}:1` : process.host.address;
    const accept = (connection: Connection): ConnectionListener => engine.accept(connection);
    const woken = (): void => end.announce('door');
    const end: HostEnd = new HostEnd({ ...clockOf(process), beatMs: BEAT_MS, accept, woken, cutOff() {} });
    const contacts = [this.root.address];
    const detours = detoursOf(process, end, contacts);
    const dial: Runtime['dial'] = (...call) => (isEnclosed || end.isOrphaned ? end : detours).dial(...call);
    const engine: Engine = new Engine(runtimeOf(process, { dial }), {
      nonce: `${rank}`,
      address: () => address,
    });
    process.service = accept;
    process.onDeath((powerLoss) => door.kill(powerLoss));
    door.service = (connection) => {
      const carrier: Carrier = {
        send: (segment) => connection.send(segment),
        close: () => connection.close(),
      };
      end.attach(carrier);
      return {
        opened() {},
        drained() {},
        received: (bytes) => end.receive(carrier, bytes),
        ended: () => end.lose(carrier),
      };
    };
    const wedge = await this.#openTunnel(address, door);
    await engine.join({ contacts, rank });
    return { daemon: new SimDaemon(engine, process), door, end, wedge };
  }

  /** Resolves to the function that wedges the tunnel's present carrier. */
  async #openTunnel(address: string, door: Process): Promise<() => void> {
    const launcher = this.root.process;
    let latest = { isWedged: false };
    const logIn = (listener: () => CarrierListener, opened: () => void): Carrier => {
      const line = (latest = { isWedged: false });
      const connection = launcher.dial(door.host.address, {
        opened,
        drained() {},
        received(segment) {
          if (line.isWedged) return;
          listener().heard();
          listener().received(segment);
        },
        ended(cause, detail) {
          if (!line.isWedged) listener().ended(cause === 'refused' ? 'vacant' : 'broken', detail);
        },
      });
      return {
        send: (segment) => line.isWedged || connection.send(segment),
        close: () => line.isWedged || connection.close(),
      };
    };
    const end: LauncherEnd = new LauncherEnd({
      ...clockOf(launcher),
      beatMs: BEAT_MS,
      logIn: (_door, _isFresh, listener) => logIn(() => listener, listener.opened.bind(listener)),
      called: (stream) => this.#relay.called(end, stream),
      changed() {},
      loginFailed() {},
      doorChanged() {},
    });
    await new Promise<void>((resolve) => {
      const first: CarrierListener = end.begin(logIn(() => first, resolve));
    });
    this.#relay.add(address, end);
    return () => void (latest.isWedged = true);
  }

  #spawn(): Process {
    const options = { id: this.#processes++, secret: 'secret', logger: undefined };
    return new Process(this.#network, this.#network.addHost(), { ...options, share: (_, make) => make() });
  }
}
