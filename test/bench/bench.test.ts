import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compare, Hang } from '../../bench/harness/comparison.ts';
import { describe } from '../../bench/harness/report.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { mustRun } from '../support/processes.ts';

test('a report counts hangs and failures apart, and estimates nothing for a missing peer', async () => {
  const answers = [30, new Hang(), 10, new Error('wrong output'), 20];
  const targets = ['flaky', 'absent'].map((peer) => ({ ours: 'ours', peer, factor: 1.25 }));
  const comparison = await compare(
    { title: 'Work', unit: 'ms', better: 'lower', targets },
    { rounds: 5, warmUp: false },
    {
      ours: async () => 30,
      flaky: () =>
        answers[0] instanceof Error ? Promise.reject(answers.shift()) : Promise.resolve(answers.shift()),
      absent: undefined,
    },
  );
  const report = describe(comparison);
  expect(report).toContain('| flaky | 20 | 10 to 30 | 3 | 1 hung, 1 failed |');
  expect(report).toContain('| absent | not installed |');
  expect(report).toContain('ours ÷ flaky, target ≤ 1.25: 1.5, MISSED');
  expect(report).toContain('ours ÷ absent, target ≤ 1.25: not measured');
});

test('a short run does its work and writes its samples', async () => {
  const [json, chart] = ['samples.json', 'chart.svg'].map((name) => join(scratchDir(), name));
  const options = [
    '--only',
    'messaging',
    '--scale',
    '0.01',
    '--rounds',
    '1',
    '--json',
    json,
    '--chart',
    chart,
  ];
  await mustRun([process.execPath, inRepository('dist/bench/main.js'), ...options]);
  const { results } = JSON.parse(readFileSync(json, 'utf8'));
  expect(results.map(({ series: [ours] }) => ours)).toMatchObject(
    Array(3).fill({ name: 'radixrun', samples: [expect.any(Number)], failures: [] }),
  );
});
