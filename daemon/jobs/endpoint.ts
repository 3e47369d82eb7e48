import { once } from 'node:events';
import { parseAddress } from '../../lib/address.ts';
import type { Member } from '../../lib/overlay/member.ts';
import { isIPv6, isLoopback } from '../transport/addresses.ts';

/**
 * The address at which ranks on other hosts reach those on this one. A daemon on the launcher's machine advertises
 * loopback, so it gives the address from which this machine would send to a daemon on another host.
 */
export async function addressForRanks(daemon: Pick<Member, 'address' | 'view' | 'peer'>): Promise<string> {
  const own = parseAddress(daemon.address).host;
  if (!isLoopback(own)) return own;
  const remote = daemon.view.members
    .map((rank) => parseAddress(daemon.peer(rank)?.address ?? daemon.address))
    .find(({ host }) => !isLoopback(host));
  if (!remote) return own;
  // Connecting a datagram socket chooses the route, and sends nothing.
  const socket = process.getBuiltinModule('node:dgram').createSocket(isIPv6(remote.host) ? 'udp6' : 'udp4');
  try {
    socket.connect(remote.port, remote.host);
    await once(socket, 'connect');
    return socket.address().address;
  } catch {
    return own;
  } finally {
    socket.close();
  }
}
