import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { describeWith, program } from '../support/needs.ts';
import { run } from '../support/processes.ts';

describeWith([program('spin', 'spin'), program('gcc', 'gcc')], 'the model', () => {
  test('is safe for three daemons, and unsafe without any one of its rules', {
    timeout: 300_000,
  }, async () => {
    const { status, stdout, stderr } = await run([
      process.execPath,
      inRepository('dist/scripts/model.js'),
      '3',
      '2',
    ]);
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toMatch(/all \d{4,} states are safe/);
    expect(stdout.match(/fails, as it should/g)).toHaveLength(7);
  });
});
