import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { mustRun, run } from '../support/processes.ts';
import { readProjectFile } from '../support/sources.ts';
import { useTestnet } from '../support/testnet.ts';
import { Stranger } from './stranger.ts';

/** An install downloads and builds. Like the other limits, this only ends one that hangs. */
const INSTALL_LIMIT_MS = 600_000;

const { version, devDependencies } = JSON.parse(readProjectFile('package.json'));
const user = new Stranger();
const tarball = join(user.repository, `radixrun-${version}.tgz`);
const SOURCES = { tarball, git: `git+file://${user.repository}` };
const projectOf = (source: string) => join(user.home, `from-${source}`);
const tool = (name: string, ...args: string[]) => run([inRepository(`node_modules/.bin/${name}`), ...args]);

/** It packs the checkout's build. The install from git builds from nothing, and must give the same files. */
async function pack() {
  cpSync(inRepository('dist'), join(user.repository, 'dist'), { recursive: true });
  symlinkSync(inRepository('node_modules'), join(user.repository, 'node_modules'));
  await mustRun(['npm', 'pack'], { cwd: user.repository });
}

async function install(source: keyof typeof SOURCES) {
  const project = await user.give(inRepository('test/package/project'), `from-${source}`);
  const script = `echo '{ "type": "module" }' > package.json; npm install "$@"`;
  await user.shell(project, script, SOURCES[source], `@types/node@${devDependencies['@types/node']}`);
}

beforeAll(async () => {
  await user.arrive();
  await Promise.all([pack().then(() => install('tarball')), install('git')]);
}, INSTALL_LIMIT_MS);
afterAll(() => user.leave());

test('the package holds the built product and its manual, and no more', async () => {
  const files = sortedLines(await mustRun(['tar', '-tzf', tarball])).map((path) =>
    path.slice('package/'.length),
  );
  const product =
    /^(LICENSE|README\.md|package\.json|(docs|examples|dist\/(bin|bundle|daemon|launcher|lib|sim))\/.*)$/;
  expect(files.filter((path) => !product.test(path) || /\.test\.|(?<!\.d)\.ts$/.test(path))).toEqual([]);
  expect(files).toEqual(expect.arrayContaining(['docs/library.md', 'examples/radixd.service']));
  const folder = join(projectOf('git'), 'node_modules/radixrun');
  const fromGit: string[] = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  expect(fromGit.filter((path) => /\.\w+$|LICENSE/.test(path)).sort()).toEqual(files);
});

test('publint and attw find nothing', async () => {
  expect(await tool('publint', '--strict', tarball)).toMatchObject({ status: 0 });
  expect(await tool('attw', '--profile', 'esm-only', tarball)).toMatchObject({ status: 0 });
});

describe.each(Object.keys(SOURCES))('installed from %s', (source) => {
  const project = projectOf(source);

  test('the three commands run', async () => {
    expect(await user.shell(project, 'radixrun --version; radixctl --version; radixd --version')).toBe(
      `radixrun ${version}\nradixctl ${version}\nradixd ${version}\n`,
    );
    const job = `radixrun --local-hosts 2 sh -c 'radixctl fence && [ $(id -u) != 0 ] && echo $RADIXRUN_RANK'`;
    expect(sortedLines(await user.shell(project, job))).toEqual(['0', '1']);
  });

  test.each([
    ['radixrun --completion', 'radixrun --hostf', '--hostfile'],
    ['radixctl --completion', 'radixctl shr', 'shrink'],
    ['radixd --completion', 'radixd --sec', '--secret-file'],
  ])('%s completes in bash', async (printing, typed, completed) => {
    const script = `source <(${printing}); COMP_WORDS=(${typed}); COMP_CWORD=1; _$COMP_WORDS; echo $COMPREPLY`;
    expect(await user.shell(project, 'bash -c "$1"', script)).toBe(`${completed}\n`);
  });

  test('the imports compile under strict TypeScript, and work', async () => {
    expect(await tool('tsc', '--project', project)).toMatchObject({ status: 0, stdout: '' });
    expect(await user.shell(project, 'node main.js')).toBe(
      'library [ 0, 1 ] 5 NO_SUCH_PEER\nsim [ 2 ]\nclient [ 1, 2 ]\nlaunch succeeded\n',
    );
  });
});

test("the key-value store's property test passes", async () => {
  const script =
    'cp node_modules/radixrun/examples/key-value-store*.js .; node key-value-store-property.js 10';
  expect(await user.shell(projectOf('tarball'), script)).toBe('10 histories lost no increment\n');
});

describeWith([needs.sshd], 'on ssh hosts', () => {
  const net = useTestnet(2);

  test.each(Object.keys(SOURCES))('a job runs, installed from %s', async (source) => {
    const key = await user.give(join(net.dir, 'key'), 'key');
    const line = user.commandLine('radixrun --ssh-args "-i $1" --host root@node[1-2]:1 hostname', key);
    const { status, stdout, stderr } = await net.run(line, { cwd: projectOf(source) });
    expect({ status, stderr, hosts: sortedLines(stdout) }).toEqual({
      status: 0,
      stderr: '',
      hosts: net.hosts,
    });
  });
});
