import { type Comparison, judge, median, type Result, type Series, type Table } from './comparison.ts';

export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

function markdown({ title, header, rows }: Table): string {
  const lines = [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  return `### ${title}\n\n${lines.join('\n')}\n`;
}

function rowOf({ name, samples, hangs, failures, missing }: Series): (string | number)[] {
  if (missing) return [name, 'not installed', '', '', ''];
  const spread =
    samples.length > 0 ? `${figure(Math.min(...samples))} to ${figure(Math.max(...samples))}` : '';
  const trouble = [hangs && `${hangs} hung`, failures.length && `${failures.length} failed`].filter(Boolean);
  return [
    name,
    samples.length > 0 ? figure(median(samples)) : 'none',
    spread,
    samples.length,
    trouble.join(', '),
  ];
}

function verdicts(comparison: Comparison): string[] {
  return (comparison.targets ?? []).map((target) => {
    const verdict = judge(comparison, target);
    const goal = `${comparison.better === 'lower' ? '≤' : '≥'} ${target.factor}`;
    const outcome = verdict ? `${figure(verdict.ratio)}, ${verdict.met ? 'met' : 'MISSED'}` : 'not measured';
    return `- ${target.ours} ÷ ${target.peer}, target ${goal}: ${outcome}`;
  });
}

export function describe(result: Result): string {
  if ('rows' in result) return markdown(result);
  const { title, unit, series } = result;
  const table = markdown({
    title,
    header: ['', `median (${unit})`, 'range', 'runs', ''],
    rows: series.map(rowOf),
  });
  const failures = series.flatMap(({ name, failures: [first] }) =>
    first ? `- ${name} failed: ${first.trim()}` : [],
  );
  return [table, ...verdicts(result), ...failures, ''].join('\n');
}
