import { OverlayError } from './errors.ts';

const MAX_PORT = 65_535;
const ADDRESS =
  /^(?:\[(?<ipv6>[\da-f.]*:[\da-f:.]*(?:%[\w.-]{1,64})?)\]|(?<name>[\w.-]{1,255})):(?<port>\d{1,5})$/i;

export interface Address {
  /** An IPv6 address has no brackets here. */
  readonly host: string;
  readonly port: number;
}

/** Reads `host:port` or `[ipv6]:port`. `what` names the text in the BAD_ARGUMENT error. */
export function parseAddress(text: unknown, what = 'an address'): Address {
  const { ipv6, name, port } = (typeof text === 'string' && ADDRESS.exec(text)?.groups) || {};
  const host = ipv6 ?? name;
  if (host === undefined || Number(port) > MAX_PORT) {
    const shown = typeof text === 'string' ? JSON.stringify(text.slice(0, 300)) : `a ${typeof text}`;
    throw new OverlayError(
      'BAD_ARGUMENT',
      `${what} must look like 'node1:7000' or '[::1]:7000', not ${shown}`,
    );
  }
  return { host, port: Number(port) };
}

export function formatAddress(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}
