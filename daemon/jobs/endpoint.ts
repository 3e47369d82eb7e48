import { once } from 'node:events';
import { parseAddress } from '../../lib/address.ts';
import type { Member } from '../../lib/overlay/member.ts';
import { isEnclosed } from '../../lib/tunnel/addresses.ts';
import { isIPv6, isLoopback, machineAddresses, unmapped } from '../transport/addresses.ts';

/** Links inside ssh show nothing of the hosts' network. The address that ssh came in at is the best hint. */
function likeliestAddress(): string {
  const hosts = machineAddresses().map(({ host }) => host);
  const sshServer = unmapped(process.env.SSH_CONNECTION?.split(' ')[2] ?? '');
  return hosts.includes(sshServer) ? sshServer : (hosts[0] ?? '127.0.0.1');
}

/**
 * The address at which ranks on other hosts reach those on this one. A daemon on the launcher's machine advertises
 * loopback, so it gives the address from which this machine would send to a daemon on another host.
 */
export async function addressForRanks(daemon: Pick<Member, 'address' | 'view' | 'peer'>): Promise<string> {
  if (isEnclosed(daemon.address)) return likeliestAddress();
  const own = parseAddress(daemon.address).host;
  if (!isLoopback(own)) return own;
  const peers = daemon.view.members.map((rank) => daemon.peer(rank)?.address ?? daemon.address);
  const remote = peers
    .filter((address) => !isEnclosed(address))
    .map((address) => parseAddress(address))
    .find(({ host }) => !isLoopback(host));
  if (!remote) return peers.some(isEnclosed) ? likeliestAddress() : own;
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
