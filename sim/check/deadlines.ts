import { healthyOutnumber } from './closures.ts';
import type { IndexedHistory } from './indexed-history.ts';
import { isSilentEnd } from './outages.ts';
import type { Report } from './violation.ts';

/** The deadlines for announcing a death, in timeouts after the last fault. The 1.01 allows for a drifting clock. */
const GONE_TIMEOUTS = 0.5;
const SILENT_TIMEOUTS = 1.25 * 1.01;
const TAKEOVER_TIMEOUTS = 3;

/** G7: however many die together, they are announced at once if gone, and in 1.25 timeouts if silent. */
export function checkDeadlines(history: IndexedHistory, report: Report): void {
  const { harms, terms, views, lives } = history;
  if (!terms.timed) return;
  const crashed = new Set(harms.flatMap((harm) => (isSilentEnd(terms, harm) ? harm.lives : [])));
  const roots = new Set([...views.values()].map(({ view }) => view.root));
  for (const { view, atMs } of views.values()) {
    const earlier = harms.filter((harm) => harm.atMs <= atMs);
    const changesMs = lives.flatMap(({ leftAtMs, calls }) => [leftAtMs ?? 0, calls[0]?.atMs ?? 0]);
    const endsMs = earlier.map((harm) => harm.atMs + ('forMs' in harm ? harm.forMs : 0));
    const resumedMs = lives.flatMap(({ isolations }) =>
      isolations.flatMap(({ fromMs, untilMs = atMs }) => (fromMs <= atMs ? Math.min(untilMs, atMs) : [])),
    );
    const calmSinceMs = Math.max(...endsMs, ...resumedMs, ...changesMs.filter((ms) => ms <= atMs));
    const isDisturbed = earlier.some((harm) => 'forMs' in harm && harm.kind !== 'slow');
    const isTakeover =
      [...crashed].some((life) => roots.has(lives[life]!.rank)) || (crashed.size > 0 && roots.size > 1);
    // A root that has lacked a majority waits for links that may be coming back.
    const lackedMajority = crashed.size > 0 && !healthyOutnumber(history, crashed, calmSinceMs, atMs);
    const timeouts =
      isDisturbed || isTakeover || (lackedMajority && terms.survivors !== 'root')
        ? TAKEOVER_TIMEOUTS
        : crashed.size > 0
          ? SILENT_TIMEOUTS
          : GONE_TIMEOUTS;
    const took = (atMs - calmSinceMs) / terms.timeoutMs;
    if (view.deaths.length > 0 && took > timeouts) {
      const late = `${took.toFixed(2)} timeouts after the last fault, not within ${timeouts.toFixed(2)}`;
      report('G7', 'noticed-late', `view ${view.epoch} announced [${view.changes.died.join()}] ${late}`);
    }
  }
}
