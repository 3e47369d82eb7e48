import { hostname, userInfo } from 'node:os';
import { interfaceAddresses } from '../../daemon/transport/addresses.ts';
import { spellingOf } from './identity/spelling.ts';
import type { HostEntry } from './names.ts';

/**
 * Debian gives a machine's own name the address 127.0.1.1. The rest of 127.0.0.0/8 is left out, because people put
 * tunnels to other machines there.
 */
const LOOPBACK = [
  'localhost',
  'localhost.localdomain',
  'localhost4',
  'localhost6',
  'ip6-localhost',
  '127.0.0.1',
  '127.0.1.1',
  '::1',
];

/** The names and addresses that are known to be this machine's without a name server, as `spellingOf` writes them. */
export function ownSpellings(): Set<string> {
  const name = hostname();
  const addresses = interfaceAddresses().map(({ host }) => host);
  // Slurm may call a node otherwise than the node calls itself.
  const names = [name, name.split('.')[0] ?? name, process.env.SLURMD_NODENAME ?? name];
  return new Set([...LOOPBACK, ...names.map(spellingOf), ...addresses]);
}

/**
 * Whether an entry names this machine, judged without a name server. An entry with a port or another user does
 * not count, because it asks for a login.
 */
export function isThisMachine({ name, user, port }: HostEntry, own = ownSpellings()): boolean {
  return port === undefined && otherUser(user) === undefined && own.has(spellingOf(name));
}

/** Undefined for the user who runs this process. */
export function otherUser(user: string | undefined): string | undefined {
  return user === undefined || user === userName() ? undefined : user;
}

/** In a container, a user often has no name. */
function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}
