import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram, RADIXRUN, run, scratch } from '../harness/commands.ts';
import { compare, expectThat, type Trial } from '../harness/comparison.ts';
import { hostNames } from '../harness/hosts.ts';
import { fewRounds, type Suite, scaled } from './suite.ts';

const ON_8_HOSTS = ['--host', hostNames(8).join(',')];
const ON_8_SLOTS_HERE = ['--host', 'localhost:8'];

function taskList(count: number): string {
  const file = join(scratch(), 'tasks');
  writeFileSync(file, ':\n'.repeat(count));
  return file;
}

/** Tasks a second, the launch included. */
export function taskRate(count: number, hosts: readonly string[] = ON_8_HOSTS): Trial {
  const file = taskList(count);
  const events = `${file}.events`;
  return async () => {
    writeFileSync(events, '');
    const { ms } = await run([RADIXRUN, ...hosts, '--tasks', file, '--events', events], {
      limitMs: 20_000 + 20 * count,
    });
    const ended = readFileSync(events, 'utf8').split('"rank-exit"').length - 1;
    expectThat(ended === count, `${ended} of ${count} tasks ended`);
    return (1000 * count) / ms;
  };
}

function peerRate(name: string, count: number, options: readonly string[]): Trial | undefined {
  const program = findProgram(name);
  if (!program) return undefined;
  const argv = [program, '-a', taskList(count), ...options];
  return async () => (1000 * count) / (await run(argv, { limitMs: 20_000 + 20 * count })).ms;
}

export const tasks: Suite = {
  hosts: 8,
  async *run(effort) {
    const count = scaled(effort, 20_000);
    const targets = [
      { ours: 'radixrun on this machine', peer: 'xargs -P 8', factor: 0.6 },
      { ours: 'radixrun on 8 hosts', peer: 'xargs -P 8', factor: 0.5 },
    ];
    yield await compare(
      { title: `${count} empty tasks, 8 at a time`, unit: 'a second', better: 'higher', targets },
      fewRounds(effort),
      {
        'radixrun on this machine': taskRate(count, ON_8_SLOTS_HERE),
        'radixrun on 8 hosts': taskRate(count),
        'xargs -P 8': peerRate('xargs', count, ['-d', '\n', '-n', '1', '-P', '8', 'sh', '-c']),
        // Its rate is low and steady, so a tenth of the list is enough.
        'GNU parallel -j 8': peerRate('parallel', Math.ceil(count / 10), ['-j', '8']),
      },
    );
  },
};
