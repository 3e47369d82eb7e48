// The daemon's ends of a rank's standard streams.

import { constants, openSync } from 'node:fs';
import { Socket } from 'node:net';
import type { StreamName } from '../../lib/jobs/events.ts';
import type { StartedRank, StreamSource } from './supervisor/keeper.ts';

/** Opening a pipe through /proc gives an end with flags of its own, so the rank's end blocks although this does not. */
function open(source: NonNullable<StreamSource>, end: 'read' | 'write'): Socket {
  if (typeof source !== 'string') return source;
  const reads = end === 'read';
  const fd = openSync(source, reads ? constants.O_RDONLY : constants.O_WRONLY);
  // A rank need not read its input, and a failed read ends its stream.
  return new Socket({ fd, readable: reads, writable: !reads }).on('error', () => {});
}

export function openInput({ stdin }: StartedRank): Socket | undefined {
  return stdin === undefined ? undefined : open(stdin, 'write');
}

export function openOutputs(rank: Pick<StartedRank, StreamName>): Map<StreamName, Socket> {
  const streams = new Map<StreamName, Socket>();
  try {
    // Pipes that are both full at the first look are read in the order of opening. A rank's first warning
    // must not wait behind a flood of output that nobody takes.
    for (const name of ['stderr', 'stdout'] as const)
      if (rank[name]) streams.set(name, open(rank[name], 'read'));
    return streams;
  } catch (error) {
    for (const stream of streams.values()) stream.destroy();
    throw error;
  }
}
