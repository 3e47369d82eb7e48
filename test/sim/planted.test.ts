// The short form of `npm run planted`.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { plant } from '../../scripts/planted/bugs.ts';
import { PLANTED } from '../../scripts/planted/planted.ts';
import { inRepository } from '../support/files.ts';
import { run } from '../support/processes.ts';

test('each bug still has its place in the code', () => {
  for (const bug of PLANTED) plant(readFileSync(inRepository(bug.path), 'utf8'), bug);
  expect(PLANTED.length).toBeGreaterThanOrEqual(15);
});

test('planted bugs are caught', async () => {
  const { status, stdout } = await run([
    process.execPath,
    inRepository('dist/scripts/planted/main.js'),
    'no replay of',
    'no duplicate',
    'is told before',
  ]);
  expect(stdout).toContain('5 of 5 planted bugs were caught');
  expect(status).toBe(0);
});
