import { formatAddress } from '../../lib/address.ts';
import { OverlayError } from '../../lib/errors.ts';
import { isIPv6, isLoopback, machineAddresses } from './addresses.ts';

const MAX_PORT = 65_535;
const HOST_AND_REST = /^(?:\[(?<ipv6>[^\]]+)\]|(?<name>[\w.-]+|\*))(?::(?<rest>.*))?$/;

/** Where a daemon listens, and what it tells the others. */
export interface Endpoint {
  /** Undefined for all interfaces, IPv4 and IPv6 alike. */
  readonly host: string | undefined;
  /** To be tried in turn. Port 0 is any free one. */
  readonly ports: readonly number[];
  readonly advertise: { readonly host: string; readonly port: number | undefined } | undefined;
}

/** Reads a list such as `7000-7009,7100`. Undefined if it is not one. */
export function parsePorts(text: string): number[] | undefined {
  const ports = new Set<number>();
  for (const part of text.split(',')) {
    const [, first, last = first] = /^(\d{1,5})(?:-(\d{1,5}))?$/.exec(part) ?? [];
    if (first === undefined || Number(first) > Number(last) || Number(last) > MAX_PORT) return undefined;
    for (let port = Number(first); port <= Number(last); port++) ports.add(port);
  }
  return [...ports];
}

function splitHost(text: unknown): { host: string; rest: string | undefined } | undefined {
  const { ipv6, name, rest } = (typeof text === 'string' && HOST_AND_REST.exec(text)?.groups) || {};
  const host = ipv6 !== undefined && isIPv6(ipv6) ? ipv6 : name;
  return host === undefined ? undefined : { host, rest };
}

function isWildcard(host: string | undefined): boolean {
  return host === undefined || host === '*' || host === '0.0.0.0' || host === '::';
}

function refuse(option: string, value: unknown, forms: string): never {
  const shown = typeof value === 'string' ? JSON.stringify(value) : `a ${typeof value}`;
  throw new OverlayError('BAD_ARGUMENT', `${option} must look like ${forms}, not ${shown}`);
}

function parseAdvertise(text: unknown): Endpoint['advertise'] {
  const { host, rest } = splitHost(text) ?? {};
  const port = rest === undefined ? undefined : /^\d+$/.test(rest) ? Number(rest) : 0;
  if (host === undefined || isWildcard(host) || port === 0 || (port ?? 0) > MAX_PORT) {
    refuse('advertise', text, `'node1', '10.0.0.1:7000' or '[fd00::1]:7000'`);
  }
  return { host, port };
}

export function parseEndpoint(listen: unknown = '*:0', advertise?: unknown): Endpoint {
  const { host, rest = '' } = splitHost(listen) ?? {};
  const ports = parsePorts(rest);
  if (host === undefined || ports === undefined) {
    refuse('listen', listen, `'127.0.0.1:7000', '[::1]:0', '*:7000' or '*:7000-7009'`);
  }
  return {
    host: host === '*' ? undefined : host,
    ports,
    advertise: advertise === undefined ? undefined : parseAdvertise(advertise),
  };
}

/**
 * The address that the others dial. Where it is not stated, the best evidence is `localHost`: this daemon's
 * own end of the connection to its contact.
 */
export function advertisedAddress(
  endpoint: Endpoint,
  bound: { readonly host: string; readonly port: number },
  localHost: string | undefined,
): string {
  const { advertise } = endpoint;
  if (advertise) return formatAddress(advertise.host, advertise.port ?? bound.port);
  if (!isWildcard(bound.host)) return formatAddress(bound.host, bound.port);
  // Loopback is the last choice. Another host that dialled it would be refused, and would take this daemon for dead.
  const candidates = [localHost ?? [], machineAddresses().map(({ host }) => host)].flat();
  const host = candidates.find((each) => !isLoopback(each) && (bound.host === '::' || !isIPv6(each)));
  return formatAddress(host ?? '127.0.0.1', bound.port);
}
