import { formatAddress, parseAddress } from '../../lib/address.ts';
import { isLoopback, machineAddresses, unmapped } from '../transport/addresses.ts';
import type { Routes } from '../transport/dialer.ts';

/**
 * The way from a remote host to the launcher's machine. That machine cannot know which of its addresses a host
 * can reach, so its daemons advertise loopback, and each remote daemon dials the address that worked for it.
 */
export class RoutesToLauncher implements Routes {
  readonly #candidates: readonly string[];
  #proven: string | undefined;

  constructor(launcherHosts: readonly string[]) {
    // An address that this host has too, such as docker0's, would lead back here, so it is left out. If this host has
    // all of them, it is the launcher's machine.
    const own = new Set(machineAddresses().map(({ host }) => host));
    const foreign = launcherHosts.filter((host) => !own.has(host));
    const usable = foreign.length > 0 ? foreign : launcherHosts;
    const sshClient = unmapped(process.env.SSH_CONNECTION?.split(' ')[0] ?? '');
    this.#candidates = usable.toSorted((a, b) => Number(b === sshClient) - Number(a === sshClient));
  }

  /** Replaces each contact on the launcher's machine by one for each address that may reach it. */
  expand(contacts: readonly string[]): string[] {
    return contacts.flatMap((contact) => {
      const { host, port } = parseAddress(contact);
      return isLoopback(host) ? this.#candidates.map((each) => formatAddress(each, port)) : [contact];
    });
  }

  via(host: string): string {
    return isLoopback(host) ? (this.#proven ?? this.#candidates[0] ?? host) : host;
  }

  reached(host: string): void {
    if (this.#candidates.includes(host)) this.#proven ??= host;
  }
}
