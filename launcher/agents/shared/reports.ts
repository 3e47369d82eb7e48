// The lines in which a host reports how the start of its daemon goes. daemon/launched/protocol.ts defines them.

import { REPORT_MARK, REPORT_STATES, type ReportState } from '../../../daemon/launched/protocol.ts';
import * as v from '../../../lib/valibot.ts';

const REPORT_LINE = new RegExp(`${REPORT_MARK} (${REPORT_STATES.join('|')}) ?(.*)$`);

const UP_REPORT = v.object({
  pid: v.pipe(v.string(), v.digits(), v.transform(Number)),
  address: v.pipe(v.string(), v.nonEmpty()),
});

export interface StartReport {
  readonly state: ReportState;
  readonly text: string;
  /** What a login script printed on the same line, because it did not end its own. */
  readonly before: string;
}

export function parseReport(line: string): StartReport | undefined {
  const match = REPORT_LINE.exec(line);
  if (match === null) return undefined;
  return { state: match[1] as ReportState, text: match[2] ?? '', before: line.slice(0, match.index) };
}

/** Reads the text of an `up` report. Returns undefined if it is garbled. */
export function parseUpReport(text: string): v.InferOutput<typeof UP_REPORT> | undefined {
  const [pid, address] = text.split(' ');
  const result = v.safeParse(UP_REPORT, { pid, address });
  return result.success ? result.output : undefined;
}
