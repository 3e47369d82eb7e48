import type { Report } from '../../check/violation.ts';
import type { ClusterHistory, ServiceCall, Span } from '../history.ts';

type Sight = ServiceCall & { readonly saw: readonly string[] };

function sightsOf(calls: readonly ServiceCall[]): Sight[] {
  return calls.filter((call): call is Sight => call.saw !== undefined);
}

function isPrefix(part: readonly string[], whole: readonly string[]): boolean {
  return part.every((id, index) => id === whole[index]);
}

/** The times during which more than `most` replicas held no state: they were down, or had not joined yet. */
function wipesOf({ plan, lives }: ClusterHistory, most: number): Span[] {
  const holders = lives.filter(({ joinedAtMs }) => joinedAtMs < Infinity);
  const changes = holders
    .flatMap(({ joinedAtMs, leftAtMs, untilMs }) => [
      { atMs: joinedAtMs, by: -1 },
      { atMs: Math.min(leftAtMs, untilMs), by: 1 },
    ])
    .filter(({ atMs }) => atMs < Infinity)
    .sort((a, b) => a.atMs - b.atMs);
  const wipes: Span[] = [{ fromMs: 0, untilMs: Infinity }];
  let empty = plan.size;
  for (const { atMs, by } of changes) {
    empty += by;
    if (by > 0 && empty === most + 1) wipes.push({ fromMs: atMs, untilMs: Infinity });
    if (by < 0 && empty === most) (wipes.at(-1) as Span).untilMs = atMs;
  }
  return wipes;
}

/** Whether one of the spans lies partly between the two times. The first is the time before the cluster's founding. */
function isAnyWithin(spans: readonly Span[], fromMs: number, untilMs: number): boolean {
  return spans.slice(1).some((span) => span.fromMs <= untilMs && span.untilMs >= fromMs);
}

/**
 * C3 and C6. The state is the list of all commands, so each call shows its own place in the one order. Then the calls
 * are linearizable if what they saw fits one list, and no call saw less than one that had ended before it began.
 */
export function checkCommands(history: ClusterHistory, report: Report): void {
  const { lives, plan } = history;
  const majorityLost = wipesOf(history, Math.floor(plan.size / 2));
  const allLost = wipesOf(history, plan.size - 1);
  const warnings = lives.flatMap(({ lossWarnings }) => lossWarnings);
  const sights = lives
    .flatMap((life) => sightsOf(life.calls).map((sight) => ({ ...sight, life })))
    .sort((a, b) => a.untilMs - b.untilMs);
  for (const [index, later] of sights.entries()) {
    const { op, id, saw } = later;
    if (new Set(saw).size < saw.length) report('C3', 'applied-twice', `${op} ${id} saw a command twice`);
    if (op === 'submit' && saw.at(-1) !== id)
      report('C3', 'wrong-result', `submit ${id} got another's result`);
    for (const earlier of sights.slice(0, index)) {
      const areAtOnce = earlier.untilMs >= later.fromMs;
      if (isPrefix(earlier.saw, saw) || (areAtOnce && isPrefix(saw, earlier.saw))) continue;
      const what = `${op} ${id} did not see all that ${earlier.op} ${earlier.id} had`;
      const [fromMs, untilMs] = [Math.min(earlier.fromMs, later.fromMs), later.untilMs];
      if (!isAnyWithin(majorityLost, fromMs, untilMs)) report('C3', 'not-linearizable', what);
      else if (earlier.life.untilMs > untilMs)
        report('C6', 'newest-state-dropped', `${what}, though ${earlier.life.name} lived on`);
      else if (
        !isAnyWithin(allLost, fromMs, untilMs) &&
        !warnings.some((atMs) => atMs >= fromMs && atMs <= untilMs)
      )
        report('C6', 'loss-untold', `${what}, and nobody warned of that`);
    }
  }
}
