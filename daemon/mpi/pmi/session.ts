import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { Answer } from '../../../lib/jobs/wire/dynamic.ts';
import type { WorldNames } from '../names.ts';
import type { Parent } from '../spawn-order.ts';
import type { PmiValues } from './values.ts';
import type { Fields, PmiRequest } from './wire.ts';

/** What both versions of PMI need for one connection. */
export interface PmiSession {
  readonly job: MpiJob;
  readonly names: WorldNames;
  readonly values: PmiValues;
  readonly caller: Parent;
  /** The parts so far of a spawn in version 1. */
  readonly spawnParts: PmiRequest[];
}

export type Reply = (command: string, fields?: Fields) => void;

/** Why a request failed, as one word. Undefined if it did not. */
export function failureOf({ type }: Answer): string | undefined {
  return { missing: 'not_found', taken: 'published_already', refused: 'refused' }[type as string];
}

export const UNSUPPORTED = 'not_supported_by_radixrun';
