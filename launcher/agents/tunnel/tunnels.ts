import type { Tunnelling } from '../../../daemon/daemon.ts';
import type { TunnelOrder } from '../../../daemon/launched/order.ts';
import { REAL_CLOCK } from '../../../daemon/runtime.ts';
import type { Acceptor } from '../../../daemon/transport/listener.ts';
import type { SocketDialer } from '../../../daemon/transport/dialer.ts';
import type { BridgeOrder } from '../../../daemon/tunnel/door.ts';
import type { Dialling } from '../../../lib/runtime.ts';
import { Detours } from '../../../lib/tunnel/detours.ts';
import { LauncherEnd, type LauncherEndDeps, type TunnelState } from '../../../lib/tunnel/launcher-end.ts';
import { Relay } from '../../../lib/tunnel/relay.ts';
import type { Batch, TunnelledSpawn, TunnelStarter } from '../agent.ts';
import type { AgentProcess } from '../shared/agent-process.ts';
import { orderLine } from '../shared/boot.ts';
import { parseReport } from '../shared/reports.ts';
import type { DaemonRequest } from '../shared/types.ts';
import { bridgeCarrier, ProcessCarrier } from './carriers.ts';
import { type Farewell, Farewells } from './farewells.ts';

export interface TunnelsOptions extends TunnelOrder {
  changed(request: DaemonRequest, state: TunnelState): void;
  loginFailed(request: DaemonRequest, detail: string): void;
}

interface Tunnel {
  readonly end: LauncherEnd;
  leaveRelay?: () => void;
}

/** The launcher's ends of the tunnels of one overlay, whose daemon 0 is in this process. */
export class Tunnels implements Tunnelling, TunnelStarter {
  readonly #options: TunnelsOptions;
  readonly #relay: Relay;
  /** Both are by the daemon's rank. */
  readonly #tunnels = new Map<number, Tunnel>();
  readonly #due = new Map<number, Farewell>();
  readonly #farewells = new Farewells();
  #rootAddress: string | undefined;
  #accept: Acceptor | undefined;

  constructor(options: TunnelsOptions) {
    this.#options = options;
    this.#relay = new Relay({
      defer: REAL_CLOCK.defer,
      isRoot: (address) => address === this.#rootAddress,
      accept: (connection) => (this.#accept as Acceptor)(connection),
    });
  }

  get areNeeded(): boolean {
    return this.#relay.isNeeded;
  }

  connect(dialer: SocketDialer, accept: Acceptor): Dialling {
    this.#accept = accept;
    return new Detours({
      ...REAL_CLOCK,
      direct: (address, listener) => dialer.dial(address, listener),
      doubtsNetwork: () => this.#relay.isNeeded,
      tunnel: (address, listener) => this.#relay.dial(address, listener),
    });
  }

  advertised(address: string): void {
    this.#rootAddress = address;
  }

  orderFor({ host }: DaemonRequest): TunnelOrder {
    const { isOnlyWay, beatMs } = this.#options;
    return { isOnlyWay: isOnlyWay && !host.local, beatMs };
  }

  spawn(batch: Batch, { command, onLine, relogin }: TunnelledSpawn): AgentProcess {
    const [daemon] = batch.daemons;
    const { request } = daemon;
    this.abandon(request.rank);
    const end: LauncherEnd = new LauncherEnd({
      ...REAL_CLOCK,
      beatMs: this.#options.beatMs,
      called: (stream) => this.#relay.called(end, stream),
      changed: (state) => request.host.local || this.#options.changed(request, state),
      loginFailed: (detail) => this.#options.loginFailed(request, detail),
      ...(relogin ? this.#logins(batch, relogin) : { doorChanged() {} }),
    });
    const tunnel: Tunnel = { end };
    this.#tunnels.set(request.rank, tunnel);
    // The host answers again, so an earlier daemon that was given up can be told to let go of its ranks.
    const earlier = this.#due.get(request.rank);
    const readLine = (line: string): void => {
      const report = tunnel.leaveRelay ? undefined : parseReport(line);
      if (report?.state !== 'at') return onLine(line);
      if (this.#tunnels.get(request.rank) !== tunnel) return;
      tunnel.leaveRelay = this.#relay.add(report.text, end);
      earlier?.sendNow();
    };
    const carrier = new ProcessCarrier(batch.spawn, command, readLine);
    carrier.listener = end.begin(carrier);
    void carrier.process.exited.then(({ description }) => carrier.end('broken', description));
    void daemon.result.then(({ state }) => {
      if (state === 'failed' && this.#tunnels.get(request.rank) === tunnel) this.abandon(request.rank);
    });
    return carrier.process;
  }

  /** The overlay has lost this daemon, or it never came up. */
  abandon(rank: number): void {
    const tunnel = this.#tunnels.get(rank);
    this.#tunnels.delete(rank);
    tunnel?.leaveRelay?.();
    tunnel?.end.close();
  }

  /** Call it once the overlay has ended. */
  stopLoggingIn(): void {
    for (const { end } of this.#tunnels.values()) end.giveUp();
  }

  /** Call it once the agents' processes are gone. The daemons that have not said bye by then are told to end. */
  close(): void {
    this.#farewells.close();
  }

  #logins(
    { daemons: [{ request }], order: { secret }, spawn }: Batch,
    relogin: NonNullable<TunnelledSpawn['relogin']>,
  ): Pick<LauncherEndDeps, 'logIn' | 'doorChanged'> {
    const inputFor = (door: string, purpose: BridgeOrder['purpose']): string =>
      relogin.script() + orderLine({ secret, door, purpose } satisfies BridgeOrder);
    let farewell: Farewell | undefined;
    return {
      logIn: (door, isFresh, listener) => {
        const command = { argv: relogin.argv(isFresh), input: [inputFor(door, 'carrier')], detached: false };
        return bridgeCarrier(spawn, command, relogin.isDenial, listener);
      },
      doorChanged: (door) => {
        if (door === undefined) return farewell?.cancel();
        farewell = this.#farewells.add(relogin.argv(false), inputFor(door, 'farewell'));
        this.#due.set(request.rank, farewell);
      },
    };
  }
}
