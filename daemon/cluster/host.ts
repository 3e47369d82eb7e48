import { lookup } from 'node:dns/promises';
import { formatAddress, parseAddress } from '../../lib/address.ts';
import type { ClusterHost } from '../../lib/cluster/host.ts';
import type { DaemonOptions } from '../options.ts';
import { newNonce } from '../random.ts';
import { SILENT_LOG, socketRuntime } from '../runtime.ts';
import { OVERLAY_PATH } from '../transport/connection.ts';
import { SocketDialer } from '../transport/dialer.ts';
import { advertisedAddress, parseEndpoint } from '../transport/endpoint.ts';
import { Listener } from '../transport/listener.ts';

async function resolve(seed: string): Promise<string[]> {
  const { host, port } = parseAddress(seed);
  return (await lookup(host, { all: true })).map(({ address }) => formatAddress(address, port));
}

/** Opens a replica's port. */
export async function openHost(
  secrets: readonly [string, ...string[]],
  options: DaemonOptions,
): Promise<ClusterHost> {
  const endpoint = parseEndpoint(options.listen, options.advertise);
  const log = options.logger ?? SILENT_LOG;
  const listener = new Listener(secrets, log);
  const bound = await listener.listen(endpoint);
  return {
    runtime: socketRuntime(new SocketDialer(secrets[0], { log }), log),
    wallTimeMs: () => Date.now(),
    newId: newNonce,
    resolve,
    address: (localHost) => advertisedAddress(endpoint, bound, localHost),
    serve: (accept) => listener.serve(OVERLAY_PATH, accept),
    close: () => listener.close(),
  };
}
