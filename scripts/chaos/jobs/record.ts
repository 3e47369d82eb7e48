import { appendFileSync } from 'node:fs';
import type { ClientObservation, RankObservation } from '../../../sim/jobs/observation.ts';
import { machineNow } from '../clock.ts';

/** All ranks and clients of a run add their observations to one file, a whole line at a time. */
export function recorderTo(file: string): (seen: RankObservation | ClientObservation) => void {
  return (seen) => appendFileSync(file, `${JSON.stringify([machineNow(), seen])}\n`);
}
