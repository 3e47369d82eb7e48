import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, scratch } from '../harness/commands.ts';
import { compare, expectThat, type Trial } from '../harness/comparison.ts';
import { hostNames, launchCommand } from '../harness/hosts.ts';
import { type Suite, scaled } from './suite.ts';

function taskList(count: number): string {
  const file = join(scratch(), 'tasks');
  writeFileSync(file, ':\n'.repeat(count));
  return file;
}

/** Tasks a second, the launch included. */
export function taskRate(count: number): Trial {
  const file = taskList(count);
  const events = `${file}.events`;
  return async () => {
    writeFileSync(events, '');
    const { ms } = await run(
      launchCommand('radixrun', hostNames(8), ['--tasks', file, '--events', events]) ?? [],
      { limitMs: 20_000 + 20 * count },
    );
    const ended = readFileSync(events, 'utf8').split('"rank-exit"').length - 1;
    expectThat(ended === count, `${ended} of ${count} tasks ended`);
    return (1000 * count) / ms;
  };
}

export const tasks: Suite = {
  hosts: 8,
  async *run(effort) {
    const count = scaled(effort, 2000);
    const file = taskList(count);
    const targets = [{ ours: 'radixrun', peer: 'xargs -P 8', factor: 0.5 }];
    yield await compare(
      { title: `${count} empty tasks on 8 hosts`, unit: 'a second', better: 'higher', targets },
      { rounds: Math.min(effort.rounds, 5), warmUp: false },
      {
        radixrun: taskRate(count),
        'xargs -P 8': async () =>
          (1000 * count) /
          (await run(['xargs', '-a', file, '-d', '\n', '-n', '1', '-P', '8', 'sh', '-c'])).ms,
      },
    );
  },
};
