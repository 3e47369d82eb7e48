import { stripVTControlCharacters } from 'node:util';
import type { JobEvent } from '../../lib/jobs/events.ts';
import type { RankGroup } from '../../lib/jobs/inspection/states.ts';
import { listed, numbered } from '../../lib/jobs/text.ts';

type StateReport = Extract<JobEvent, { type: 'state-report' }>;

const OCCASIONS: Readonly<Record<StateReport['reason'], string>> = {
  hang: 'in the hang',
  timeout: "at the job's time limit",
  'rank-timeout': 'at the time limit of an attempt',
};

/** Several lines, without a final newline. The ranks that are least like the others come first. */
export function stateReportText({ reason, groups, unanswered }: StateReport, noun: string): string {
  const allHang = groups.every(({ isHung }) => isHung);
  return [
    `where the ${noun}s are ${OCCASIONS[reason]}:`,
    ...groups.flatMap((group) => groupLines(group, noun, group.isHung && !allHang)),
    ...(unanswered.length > 0 ? [`  no answer from ${listed(unanswered, 'host')}`] : []),
  ].join('\n');
}

function groupLines(
  { ranks, hosts, state, cpuPercent, missesFence, lastLine, stack }: RankGroup,
  noun: string,
  marksHang: boolean,
): string[] {
  const facts = [
    ...(marksHang ? ['hung'] : []),
    state,
    ...(cpuPercent === null
      ? []
      : [`${ranks.length > 1 && cpuPercent > 0 ? 'up to ' : ''}${cpuPercent}% CPU`]),
    ...(missesFence ? ['not in the fence that others wait in'] : []),
  ];
  const names = hosts.toSorted((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  const line = lastLine === '' ? '(no output)' : lastLine;
  return [
    `  ${numbered(noun, ranks)} on ${listed(names, 'host')}: ${facts.join(', ')}`,
    ...(line === null ? [] : [`    last line: ${stripVTControlCharacters(line)}`]),
    ...(stack?.split('\n').map((frame) => `      ${frame}`) ?? []),
  ];
}
