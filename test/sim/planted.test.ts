// The short form of `npm run planted`.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { BUGS, plant } from '../../scripts/planted/bugs.ts';
import { inRepository } from '../support/files.ts';
import { run } from '../support/processes.ts';

test('each bug still has its place in the code', () => {
  for (const bug of BUGS) plant(readFileSync(inRepository(`lib/overlay/${bug.file}`), 'utf8'), bug);
  expect(BUGS.length).toBeGreaterThanOrEqual(15);
});

test('planted bugs are caught', async () => {
  const { status, stdout } = await run([
    process.execPath,
    inRepository('dist/scripts/planted/main.js'),
    'no replay of',
    'no duplicate',
  ]);
  expect(stdout).toContain('3 of 3 planted bugs were caught');
  expect(status).toBe(0);
});
