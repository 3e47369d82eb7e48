import { hostNames } from '../harness/hosts.ts';
import { figure } from '../harness/report.ts';
import { queueTimeMs } from './dvm.ts';
import { coldLaunch } from './launch.ts';
import { outputRate } from './output.ts';
import { type Suite, scaled } from './suite.ts';
import { taskRate } from './tasks.ts';

/** Ten times the work should take no more than this many times as long. */
const TARGET = 10.5;

export const growth: Suite = {
  hosts: 80,
  async *run(effort) {
    const works: [string, number, (size: number) => Promise<number>][] = [
      ['hosts launched', 8, async (size) => (await coldLaunch('radixrun', hostNames(size))?.()) as number],
      [
        'MB of output',
        512,
        async (size) => (1000 * size) / ((await outputRate('radixrun', [], size)?.()) as number),
      ],
      ['tasks', 2000, async (size) => (1000 * size) / (await taskRate(size)())],
      ['jobs queued on a DVM', 1000, queueTimeMs],
    ];
    const rows = [];
    for (const [name, usual, timeMs] of works) {
      const size = scaled(effort, usual);
      const [once, tenfold] = [await timeMs(size), await timeMs(10 * size)];
      rows.push([
        `${size} and ${10 * size} ${name}`,
        figure(once / 1000),
        figure(tenfold / 1000),
        figure(tenfold / once),
        tenfold / once <= TARGET ? 'met' : 'MISSED',
      ]);
    }
    yield {
      title: 'Ten times the work',
      header: ['', 'usual (s)', 'tenfold (s)', 'ratio', `target ≤ ${TARGET}`],
      rows,
    };
  },
};
