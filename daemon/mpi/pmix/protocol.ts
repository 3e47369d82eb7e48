// PMIx's numbers for commands and statuses.

import type { Proc } from './encode.ts';

export const SERVER: Proc = { namespace: 'radixrun', rank: 0 };

export const STATUS = {
  success: 0,
  exists: -11,
  invalidCredential: -12,
  timeout: -24,
  unreachable: -25,
  badParameter: -27,
  outOfResource: -29,
  notFound: -46,
  notSupported: -47,
  partialSuccess: -52,
  failedToLaunch: -181,
  /** The event that tells of a dead rank. */
  endedWithoutSync: -200,
} as const;

export const COMMAND = {
  jobInfo: 0,
  abort: 1,
  commit: 2,
  fence: 3,
  get: 4,
  finalize: 5,
  publish: 6,
  lookup: 7,
  unpublish: 8,
  spawn: 9,
  connect: 10,
  disconnect: 11,
  notify: 12,
  registerEvents: 13,
  deregisterEvents: 14,
  jobControl: 18,
  groupConstruct: 24,
  groupDestruct: 28,
} as const;

export type Reply = (status: number, ...fields: Uint8Array[]) => void;
