import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import type { Finished } from '../support/processes.ts';
import { digestOf, folderOf, RELEASES } from './releases.ts';
import { UserProject } from './user-project.ts';

test("each release's folder is on the list", () => {
  const entries = readdirSync(inRepository('test/released'), { withFileTypes: true });
  const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  expect(folders.sort()).toEqual(RELEASES.map(({ version }) => version).sort());
});

describe.each(RELEASES)('the programs of $version', ({ version, digest }) => {
  const folder = folderOf(version);
  let project: UserProject;
  let compiled: Finished;

  beforeAll(async () => {
    project = new UserProject(folder);
    compiled = await project.compile();
  });
  afterAll(() => project.remove());

  test('are not edited', () => {
    const advice = `Restore test/released/${version}: users cannot be asked to edit their programs either`;
    expect(digestOf(folder), advice).toBe(digest);
  });

  test('compile under strict TypeScript', () => {
    expect(compiled).toMatchObject({ status: 0, stdout: '' });
  });

  test.each(readdirSync(folder).filter((name) => /\.(ts|sh)$/.test(name)))('%s runs', async (program) => {
    const { status, stdout, stderr } = await project.run(program);
    expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'ok\n' });
  });
});
