import { SocketAddress } from 'node:net';
import { isIPv6, unmapped } from '../../../daemon/transport/addresses.ts';

/** One form for the ways to write one name or address: any case, a final dot, IPv6 with or without its zeros. */
export function spellingOf(name: string): string {
  if (!isIPv6(name)) return name.toLowerCase().replace(/(?<=.)\.$/, '');
  const [address, ...zone] = name.split('%');
  return [unmapped(new SocketAddress({ address, family: 'ipv6' }).address), ...zone].join('%');
}

export function isAddress(spelling: string): boolean {
  return /^\d+\.\d+\.\d+\.\d+$/.test(spelling) || spelling.includes(':');
}

/** `n1` of `n1.example.org`. An address has no short form, and stays as it is. */
export function shortName(spelling: string): string {
  return isAddress(spelling) ? spelling : (spelling.split('.')[0] ?? spelling);
}
