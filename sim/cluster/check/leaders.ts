import type { Report } from '../../check/violation.ts';
import type { ClusterHistory } from '../history.ts';
import { TIMEOUT_MS } from '../plan.ts';

/** A process that was stopped cannot fire its signal until it has run for this long again. */
const WAKING_MS = TIMEOUT_MS / 16;

/** C2: one leader at a time, and each with a greater token. */
export function checkLeaders({ lives }: ClusterHistory, report: Report): void {
  const terms = lives
    .flatMap((life) => life.terms.map((term) => ({ ...term, life })))
    .sort((a, b) => a.fromMs - b.fromMs);
  for (const [index, { fromMs, token, life }] of terms.entries()) {
    for (const earlier of terms.slice(0, index)) {
      const { name, pauses } = earlier.life;
      const wasStopped = pauses.some(
        (pause) => pause.fromMs <= fromMs && fromMs <= pause.untilMs + WAKING_MS,
      );
      if (earlier.untilMs > fromMs && !wasStopped)
        report(
          'C2',
          'two-leaders',
          `${life.name} began to lead at ${fromMs.toFixed(1)} ms, while ${name} did`,
        );
      if (earlier.token >= token)
        report(
          'C2',
          'token-not-greater',
          `${life.name} got the token ${token} after ${name} had ${earlier.token}`,
        );
    }
  }
}
