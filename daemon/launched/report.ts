import { writeSync } from 'node:fs';
import { REPORT_MARK, type ReportState } from './protocol.ts';

let descriptor = 1;

/** Tells the launcher how the start goes. Returns false if it no longer listens. */
export function report(state: ReportState, text = ''): boolean {
  try {
    writeSync(descriptor, `${REPORT_MARK} ${state} ${text.replaceAll('\n', ' ')}\n`);
    return true;
  } catch {
    return false;
  } finally {
    // The rest of standard output is the tunnel's.
    if (state === 'tunnel') descriptor = 2;
  }
}
