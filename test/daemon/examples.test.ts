import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { run } from '../support/processes.ts';

async function linesOf(example: string) {
  const { status, stdout, stderr } = await run([process.execPath, inRepository(`examples/${example}`)]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return stdout.trimEnd().split('\n');
}

test('the computation finds its line after two members are killed', async () => {
  expect((await linesOf('shrinking-computation.js')).sort()).toEqual([
    ...[1, 2, 4].map((rank) => `daemon ${rank}: y = 3.000000 x + 2.000000`),
    'step 10: lost 0, going on with 1,2,3,4',
    'step 20: lost 3, going on with 1,2,4',
  ]);
});
