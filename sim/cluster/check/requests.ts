import type { Report } from '../../check/violation.ts';
import type { ClusterHistory, ServiceCall } from '../history.ts';
import { REQUEST_TIMEOUT_MS } from '../service.ts';

/** A clock may be a little slow. */
const LATEST_MS = 1.05 * REQUEST_TIMEOUT_MS;

const EXPECTED_CODES: Record<ServiceCall['op'], readonly string[]> = {
  request: ['PEER_FAILED', 'NO_SUCH_PEER', 'TIMED_OUT'],
  submit: ['RESULT_LOST'],
  sync: [],
};

/** C4: a request settles within its timeout, with its own answer. No call fails in a way that the manual does not name. */
export function checkRequests({ lives }: ClusterHistory, report: Report): void {
  for (const life of lives) {
    for (const { op, id, to, fromMs, untilMs, answer, errorCode } of life.calls) {
      const isExpected =
        errorCode === 'CLOSED'
          ? life.leftAtMs <= untilMs
          : !errorCode || EXPECTED_CODES[op].includes(errorCode);
      if (!isExpected) report('C4', 'odd-error', `${op} ${id} failed with ${errorCode}`);
      if (op !== 'request') continue;
      const wasStopped = life.pauses.some(
        (pause) => pause.untilMs >= fromMs && pause.fromMs <= fromMs + LATEST_MS,
      );
      if (Math.min(untilMs, life.untilMs) - fromMs > LATEST_MS && !wasStopped)
        report('C4', 'request-late', `request ${id} outlasted its timeout`);
      if (untilMs < Infinity && !errorCode && String(answer) !== `${to},${id}`)
        report('C4', 'wrong-answer', `request ${id} to ${to} got ${String(answer)}`);
    }
  }
}
