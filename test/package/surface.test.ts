import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { mustRun } from '../support/processes.ts';
import { readProjectFile } from '../support/sources.ts';

test('the public surface is the one on record', async () => {
  const report = await mustRun([process.execPath, inRepository('scripts/surface/main.js')]);
  const advice = 'If this change is meant, and breaks no user, record it with: npm run surface';
  expect(report, advice).toBe(readProjectFile('test/package/surface.txt'));
});
