import type { ClusterHost } from '../../lib/cluster/host.ts';
import { START_MS } from '../world/clock.ts';
import type { Network } from '../world/network.ts';
import type { Process } from '../world/process.ts';

/** A replica's outside world, made of a simulated process. */
export function simulatedHost(process: Process, network: Network): ClusterHost {
  let ids = 0;
  return {
    runtime: process,
    wallTimeMs: () => START_MS + network.clock.nowMs,
    newId: () => `process-${process.id}-${ids++}`,
    resolve: (seed) => Promise.resolve([seed]),
    address: () => process.host.address,
    serve: (accept) => (process.service = accept),
    close: () => (process.service = undefined),
  };
}
