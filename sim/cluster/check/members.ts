import type { Report } from '../../check/violation.ts';
import type { ClusterHistory } from '../history.ts';

/** C1 and C5: there is one overlay at a time, and in the end every replica is in it, with one state and a leader. */
export function checkMembers({ plan, lives }: ClusterHistory, report: Report): void {
  const stays = lives.flatMap(({ name, stays: own }) => own.map((stay) => ({ ...stay, name })));
  for (const stay of stays) {
    const rival = stays.find(
      ({ overlayId, fromMs, untilMs }) =>
        overlayId !== stay.overlayId && fromMs <= stay.fromMs && stay.fromMs < untilMs,
    );
    if (rival)
      report(
        'C1',
        'two-overlays',
        `${stay.name} entered ${stay.overlayId} while ${rival.name} was in ${rival.overlayId}`,
      );
  }
  const living = lives.filter(({ untilMs }) => untilMs === Infinity);
  for (const { name, error } of lives)
    if (error) report('C5', 'replica-ended', `${name} ended by itself: ${error}`);
  for (const { name, last, calls } of living) {
    const open = calls.find(({ untilMs }) => untilMs === Infinity);
    if (last?.members.length !== plan.size)
      report('C5', 'not-a-member', `in the end ${name} sees the members [${last?.members.join(', ')}]`);
    else if (open) report('C5', 'call-hangs', `${open.op} ${open.id} never settled`);
    else if (last.state?.join() !== living[0]?.last?.state?.join())
      report('C5', 'states-differ', `in the end ${name} and ${living[0]?.name} hold different states`);
  }
  if (!living.some(({ terms }) => terms.at(-1)?.untilMs === Infinity))
    report('C5', 'no-leader', 'in the end nobody leads');
}
