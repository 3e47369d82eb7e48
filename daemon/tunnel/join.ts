// How a daemon that has a tunnel to its launcher joins: over the network if it can, and otherwise through the tunnel.
import { randomBytes } from 'node:crypto';
import type { ConnectionListener } from '../../lib/runtime.ts';
import { enclosedHost } from '../../lib/tunnel/addresses.ts';
import { Detours, type DirectConnection } from '../../lib/tunnel/detours.ts';
import { TUNNEL_LIMITS } from '../../lib/tunnel/limits.ts';
import { Daemon, TUNNELLING, type Tunnelling } from '../daemon.ts';
import type { TunnelOrder } from '../launched/order.ts';
import { NO_TUNNEL } from '../launched/protocol.ts';
import { report } from '../launched/report.ts';
import type { DaemonJoinOptions } from '../options.ts';
import { REAL_CLOCK } from '../runtime.ts';
import { HostTunnel } from './host-tunnel.ts';

/** A joiner dials its contacts this far apart. */
const STAGGER_MS = 200;

type RankedOptions = DaemonJoinOptions & { readonly rank: number };

/** `onNetwork` has the contacts at the addresses that may reach them, and `asOrdered` as the launcher knows them. */
export async function joinWithTunnel(
  { isOnlyWay, beatMs }: TunnelOrder,
  onNetwork: DaemonJoinOptions,
  asOrdered: RankedOptions,
): Promise<Daemon> {
  const tunnel = new HostTunnel(asOrdered.secret, beatMs);
  try {
    const daemon =
      (isOnlyWay ? undefined : await joinOnNetwork(onNetwork, tunnel)) ??
      (await joinEnclosed(asOrdered, tunnel));
    void daemon.closed.then(() => tunnel.close());
    return daemon;
  } catch (error) {
    tunnel.close();
    throw error;
  }
}

/** Resolves to undefined if the network does not lead to the launcher. */
async function joinOnNetwork(options: DaemonJoinOptions, tunnel: HostTunnel): Promise<Daemon | undefined> {
  const dials: DirectConnection[] = [];
  let isReached = false;
  let giveUp: ((error: Error) => void) | undefined;
  // A launcher that is merely busy is waited for: its machine answers for it.
  const check = (): void => {
    if (!isReached && !dials.some(({ isAnswered }) => isAnswered))
      giveUp?.(new Error('the network does not lead to the launcher'));
  };
  const patienceMs = TUNNEL_LIMITS.detourMs + STAGGER_MS * (options.contacts.length - 1);
  const timer = setInterval(() => setImmediate(check), patienceMs);
  const tunnelling: Tunnelling = {
    connect(dialer, accept, fail) {
      giveUp = fail;
      tunnel.accept = accept;
      const direct = (address: string, listener: ConnectionListener): DirectConnection => {
        const connection = dialer.dial(address, listener);
        if (!isReached) dials.push(connection);
        return connection;
      };
      const { end } = tunnel;
      const detours = new Detours({ ...REAL_CLOCK, direct, tunnel: end.dial.bind(end) }, options.contacts);
      return {
        dial: (address, listener) => (end.isOrphaned ? end : detours).dial(address, listener),
        dialCheaply: (address, listener) => detours.dialCheaply(address, listener),
      };
    },
    advertised(address) {
      isReached = true;
      report('at', address);
    },
  };
  try {
    const all = { ...options, [TUNNELLING]: tunnelling };
    return await Daemon.join(all);
  } catch (error) {
    if (isReached || dials.length === 0) throw error;
    return undefined;
  } finally {
    clearInterval(timer);
  }
}

function joinEnclosed(options: RankedOptions, tunnel: HostTunnel): Promise<Daemon> {
  const tunnelling: Tunnelling = {
    connect(_, accept, fail) {
      tunnel.accept = accept;
      tunnel.onCutOff = () => fail(new Error(NO_TUNNEL));
      // The tunnel may have been lost already.
      setImmediate(() => tunnel.end.isCutOff && tunnel.onCutOff?.());
      return tunnel.end;
    },
    advertised: (address) => report('at', address),
  };
  const advertise = enclosedHost(options.rank, randomBytes(6).toString('hex'));
  const all = { ...options, listen: '127.0.0.1:0', advertise, [TUNNELLING]: tunnelling };
  return Daemon.join(all).finally(() => (tunnel.onCutOff = undefined));
}
