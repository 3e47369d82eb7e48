import type { Report } from '../../check/violation.ts';
import type { ClusterHistory, ServiceCall, Span } from '../history.ts';

type Sight = ServiceCall & { readonly saw: readonly string[] };

function sightsOf(calls: readonly ServiceCall[]): Sight[] {
  return calls.filter((call): call is Sight => call.saw !== undefined);
}

function isPrefix(part: readonly string[], whole: readonly string[]): boolean {
  return part.every((id, index) => id === whole[index]);
}

/** Each lasts from an ending after which more than `most` replicas were down or still joining, until fewer were. */
function wipesOf({ plan, lives }: ClusterHistory, most: number): Span[] {
  const changes = lives
    .flatMap(({ joinedAtMs, leftAtMs, untilMs }) => [
      { atMs: joinedAtMs, by: -1 },
      { atMs: Math.min(leftAtMs, untilMs), by: Number(joinedAtMs < Infinity) },
    ])
    .filter(({ atMs }) => atMs < Infinity)
    .sort((a, b) => a.atMs - b.atMs);
  const wipes: Span[] = [];
  let empty = plan.size;
  for (const { atMs, by } of changes) {
    const open = wipes.find(({ untilMs }) => untilMs === Infinity);
    empty += by;
    if (by >= 0 && empty > most && !open) wipes.push({ fromMs: atMs, untilMs: Infinity });
    if (empty <= most && open) open.untilMs = atMs;
  }
  return wipes;
}

function isAnyWithin(spans: readonly Span[], fromMs: number, untilMs: number): boolean {
  return spans.some((span) => span.fromMs <= untilMs && span.untilMs >= fromMs);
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
