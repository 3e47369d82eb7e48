import type { IndexedHistory } from './indexed-history.ts';
import { isOutlived } from './outages.ts';
import type { Report } from './violation.ts';

/** The checks of a deadline come a tick late, and a clock may drift. */
const SLACK_TIMEOUTS = 0.3;

/** G12: an outage that nobody went on in changes no view, and no daemon waits for longer than the outage limit. */
export function checkIsolation(history: IndexedHistory, report: Report): void {
  const { harms, views, lives, terms, phases } = history;
  for (const harm of harms) {
    if (!('forMs' in harm) || !isOutlived(history, harm)) continue;
    const untilMs = harm.atMs + harm.forMs + terms.timeoutMs;
    const changed = [...views.values()].find(({ atMs }) => atMs > harm.atMs && atMs < untilMs);
    if (changed) report('G12', 'outage-changed-view', `an outage of all led to view ${changed.view.epoch}`);
  }
  if (!terms.timed) return;
  for (const life of lives) {
    const endMs = life.closed?.atMs ?? life.killedAtMs ?? phases.get('ended')!.atMs;
    const stoppedMs = harms
      .filter((harm) => (harm.kind === 'pause' || harm.kind === 'suspend') && harm.lives[0] === life.life)
      .reduce((sum, harm) => sum + ('forMs' in harm ? harm.forMs : 0), 0);
    for (const { fromMs, untilMs = endMs } of life.isolations) {
      if (untilMs - fromMs - stoppedMs > terms.outageMs + SLACK_TIMEOUTS * terms.timeoutMs)
        report(
          'G12',
          'isolated-too-long',
          `${String(life)} was isolated for ${(untilMs - fromMs).toFixed(0)} ms`,
        );
    }
  }
}
