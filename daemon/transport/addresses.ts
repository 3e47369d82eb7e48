import { isIPv6 as matchesIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';

export interface MachineAddress {
  /** The name of its interface. */
  readonly device: string;
  readonly host: string;
  readonly family: 'IPv4' | 'IPv6';
}

/** Bridges of containers and virtual machines, which tend to have the same address on every host. */
const PRIVATE_BRIDGE = /^(docker|virbr|br-|cni|podman|lxcbr|lxdbr|veth)/;

/** A dual-stack socket writes an IPv4 address as an IPv6 one. */
export function unmapped(host: string): string {
  return host.replace(/^::ffff:(?=\d+\.)/i, '');
}

/** Node's own test is a pattern so large that compiling it takes milliseconds. */
export function isIPv6(host: string): boolean {
  return /:.*:/.test(host) && matchesIPv6(host);
}

export function isLoopback(host: string): boolean {
  return host === '::1' || host === 'localhost' || /^127\.\d+\.\d+\.\d+$/.test(host);
}

/** Whether an IP address is one of this machine's. */
export function isOwnAddress(address: string): boolean {
  const host = unmapped(address);
  return isLoopback(host) || interfaceAddresses().some((own) => own.host === host);
}

/** None in a sandbox that forbids the question, as systemd's RestrictAddressFamilies can. */
export function interfaceAddresses(): MachineAddress[] {
  try {
    return Object.entries(networkInterfaces()).flatMap(([device, entries = []]) =>
      entries.map(({ address, family }) => ({ device, host: address, family })),
    );
  } catch {
    return [];
  }
}

/** The addresses at which other hosts may reach this machine, the likeliest first. */
export function machineAddresses(): MachineAddress[] {
  const doubt = ({ device, family }: MachineAddress): number =>
    (PRIVATE_BRIDGE.test(device) ? 2 : 0) + (family === 'IPv6' ? 1 : 0);
  return interfaceAddresses()
    .filter(({ host }) => !isLoopback(host) && !/^fe80:/i.test(host))
    .sort((a, b) => doubt(a) - doubt(b));
}
