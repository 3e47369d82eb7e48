import type { DaemonHistory, IndexedHistory } from './indexed-history.ts';
import type { Report } from './violation.ts';

/** The time that new links get to have their lifelines, in timeouts. */
const LIFELINE_TIMEOUTS = 0.1;
/** A lasting fault that ended this long ago may have cost a lifeline that is not back yet. */
const AFTERMATH_TIMEOUTS = 4;

/** G13 and G14: only the dead are `gone`, a lone kill is proved, and nobody is evicted while it trusts its lease. */
export function checkProofs(history: IndexedHistory, report: Report): void {
  for (const life of history.lives) {
    const atMs = life.evictedInTouchAtMs;
    if (atMs !== undefined)
      report(
        'G13',
        'evicted-in-touch',
        `${String(life)} held a lease when it was evicted, at ${atMs.toFixed(1)} ms`,
      );
  }
  for (const { view, atMs } of history.views.values()) {
    for (const { rank, incarnation, cause } of view.deaths) {
      const life = history.find(rank, incarnation);
      if (!life) continue;
      const hasEnded = (life.killedAtMs ?? life.closed?.atMs ?? Infinity) <= atMs;
      if (cause === 'gone' && !hasEnded && history.terms.timed)
        report('G13', 'gone-without-proof', `view ${view.epoch} says that living ${String(life)} is gone`);
      if (cause === 'silent' && history.terms.timed && wasKilledAlone(history, life, atMs))
        report('G13', 'kill-unproved', `view ${view.epoch} says that killed ${String(life)} is only silent`);
    }
  }
}

function wasKilledAlone(
  { harms, views, lives, terms }: IndexedHistory,
  life: DaemonHistory,
  untilMs: number,
): boolean {
  const kill = harms.find((harm) => harm.kind === 'kill' && harm.lives[0] === life.life);
  if (!kill || kill.atMs > untilMs) return false;
  const isWithin = (timeouts: number, fromMs = Infinity, endMs = fromMs): boolean =>
    endMs >= kill.atMs - timeouts * terms.timeoutMs &&
    fromMs <= kill.atMs + LIFELINE_TIMEOUTS * terms.timeoutMs;
  const isDisturbed =
    harms.some(
      (harm) =>
        harm !== kill &&
        isWithin(AFTERMATH_TIMEOUTS, harm.atMs, harm.atMs + ('forMs' in harm ? harm.forMs : 0)),
    ) ||
    [...views.values()].some(({ atMs }) => isWithin(LIFELINE_TIMEOUTS, atMs)) ||
    lives.some(
      ({ calls, leftAtMs, isolations }) =>
        isolations.length > 0 ||
        isWithin(LIFELINE_TIMEOUTS, calls[0]?.atMs, calls[0]?.settled?.atMs ?? Infinity) ||
        isWithin(AFTERMATH_TIMEOUTS, leftAtMs),
    );
  return !isDisturbed;
}
