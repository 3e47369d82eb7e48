// How a caller at the daemon's port says in PMI who it is.

import type { RankConnection } from '../connection.ts';
import { SECOND_GREETING } from './version1.ts';
import { formatReply, parseRequest } from './wire.ts';

export interface PmiHello {
  /** Stands for the caller's id. */
  readonly namespace: string;
  /** Whoever gave out the id knows the rank. */
  readonly rank: number;
  /** It has yet to be answered. */
  readonly request: Buffer;
}

export function pmiNamespace(id: number | undefined): string {
  return `pmi ${id}`;
}

/** It begins with `cmd=`, or in version 2 with a length in decimal. The other protocols begin with 0 or 255. */
export function isPmiHello(bytes: Buffer): boolean {
  return /^[c \d]/.test(bytes.toString('latin1', 0, 1));
}

/** In version 2 the id comes only with the second request. Returns whether this was the first, and has been answered. */
export function greetAsSecond(frame: Buffer, connection: RankConnection): boolean {
  if (!isPmiHello(frame) || parseRequest(frame).integer('pmi_version') !== 2) return false;
  connection.write(formatReply(1, 'response_to_init', SECOND_GREETING));
  return true;
}

export function parsePmiHello(frame: Buffer): PmiHello {
  const request = parseRequest(frame);
  // The first is for version 1. In version 2, MPICH's library sends the second, and Slurm's the third.
  const id = request.integer('pmiid') ?? request.integer('pmirank') ?? request.integer('srcid');
  return {
    namespace: pmiNamespace(id),
    rank: -1,
    request: frame,
  };
}
