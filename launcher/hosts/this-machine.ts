import { isIPv4 } from 'node:net';
import { hostname, userInfo } from 'node:os';
import { interfaceAddresses, isIPv6 } from '../../daemon/transport/addresses.ts';
import type { HostEntry } from './names.ts';

/**
 * Whether an entry names this machine, judged without a name server. An entry with a port or another user does
 * not count, because it asks for a login.
 */
export function isThisMachine({ name, user, port }: HostEntry): boolean {
  if (port !== undefined || (user !== undefined && user !== userName())) return false;
  if (isIPv4(name) || isIPv6(name)) return interfaceAddresses().some(({ host }) => host === name);
  const own = hostname().toLowerCase();
  return ['localhost', own, own.split('.')[0]].includes(name.toLowerCase());
}

/** In a container, a user often has no name. */
function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}
