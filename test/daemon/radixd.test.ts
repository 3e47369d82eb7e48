import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { readSecretFile } from '../../daemon/secret-file.ts';
import { parseAddress } from '../../lib/address.ts';
import { SECRET } from '../support/daemon-processes.ts';
import { found, join } from '../support/daemons.ts';
import { radixd, scratchDir } from '../support/files.ts';
import { run, start } from '../support/processes.ts';
import { until } from '../support/wait.ts';

function secretFile(contents: string | Buffer = `${SECRET}\n`) {
  const path = `${scratchDir()}/secret`;
  writeFileSync(path, contents, { mode: 0o600 });
  return path;
}

const command = (...args: string[]) => [
  radixd,
  '--secret-file',
  secretFile(),
  '--listen',
  '127.0.0.1:0',
  ...args,
];

const logOf = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

async function ready(...args: string[]) {
  const running = start(command(...args));
  const [line] = await running.printed(/^.*"msg":"ready".*\n/m, 'stderr');
  return { running, secret: SECRET, ...JSON.parse(line) };
}

test('daemons started by hand form an overlay, log JSON, and leave on SIGTERM', async () => {
  const root = await ready('--radix', '2', '--strategy', 'ring', '--keepalive-time', '2s');
  const second = await ready('--join', root.address);
  await join(root);
  const observer = await join(second);
  expect([root.rank, second.rank, observer.parent]).toEqual([0, 1, 1]);
  expect(readFileSync(`/proc/${second.running.pid}/cmdline`, 'utf8')).not.toContain(SECRET);

  second.running.kill('SIGTERM');
  const { status, stdout, stderr } = await second.running.finished;
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  expect(logOf(stderr).at(-1)).toMatchObject({ level: 30, msg: 'stopped', reason: 'closed' });
  expect(stderr).not.toContain(SECRET);
  await until(() => observer.parent === 0);
  expect(observer.view).toMatchObject({ members: [0, 2, 3], failed: [] });
});

test('started again after kill -9, as a service manager would, it takes its old rank', async () => {
  const root = await found({ secret: SECRET });
  const first = await ready('--join', root.address, '--rank', '1');
  first.running.kill();
  expect(await ready('--join', root.address, '--rank', '1')).toMatchObject({ rank: 1, incarnation: 2 });
});

test('once evicted it says so and exits with 1', async () => {
  const root = await found({ secret: SECRET, keepalive: { timeMs: 500, intervalMs: 500, probes: 3 } });
  const { running } = await ready('--join', root.address);
  running.kill('SIGSTOP');
  await until(() => root.view.failed.includes(1));
  running.kill('SIGCONT');
  const { status, stderr } = await running.finished;
  expect(status).toBe(1);
  expect(logOf(stderr).at(-1)).toMatchObject({ level: 50, msg: 'stopped', reason: 'evicted' });
  expect(logOf(stderr).at(-1).detail).toMatch(/event loop/);
});

test('it outlives a hang-up and a log that nobody reads', async () => {
  const root = await ready();
  root.running.child.stderr.pause();
  root.running.kill('SIGHUP');
  // Each is a line in the log, and together they are more than its pipe holds.
  for (let count = 0; count < 2500; count++) {
    await new Promise((closed) =>
      connect(parseAddress(root.address))
        .on('error', () => {})
        .on('close', closed)
        .end('stray\n')
        .resume(),
    );
  }
  expect((await join(root)).rank).toBe(1);
});

test('with another secret it cannot join, and exits with 1', async () => {
  const { status, stderr } = await run(command('--join', (await found()).address));
  expect(status).toBe(1);
  expect(logOf(stderr).at(-1)).toMatchObject({ code: 'AUTH_FAILED' });
});

test.for([
  [['--radix', 'two'], '--radix must be a whole number'],
  [['--radix', '0'], 'radix'],
  [['--keepalive-time', 'soon'], '--keepalive-time must be a duration'],
  [['--listen', '127.0.0.1:0'], '--listen is given twice'],
  [['--join', 'unused', '--radix', '2'], 'mutually exclusive'],
  [['--rank', '2'], 'join'],
  [['--secret', 'x'], 'unknown option "--secret": did you mean --secret-file?'],
] as const)('%j is a mistake, with status 2', async ([args, words]) => {
  expect(await run(command(...args))).toMatchObject({ status: 2, stderr: expect.stringContaining(words) });
});

test('--help and --version need no secret', async () => {
  expect(await run([radixd, '--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('--join'),
  });
  expect((await run([radixd, '--version'])).stdout).toMatch(/^radixd \d+\.\d+\.\d+\n$/);
});

test('a secret file means the same however an editor saved it', () => {
  const marked = `\uFEFF${SECRET}\r\n`;
  const copies = [
    SECRET,
    ` ${SECRET} \n\n`,
    marked,
    Buffer.from(marked, 'utf16le'),
    Buffer.from(marked, 'utf16le').swap16(),
  ];
  for (const copy of copies) expect(readSecretFile(secretFile(copy))).toBe(SECRET);
});

test('a secret file that will not do is refused with the cause', () => {
  const open = secretFile();
  chmodSync(open, 0o644);
  expect(() => readSecretFile(open)).toThrow('chmod 600');
  expect(() => readSecretFile(`${open}.missing`)).toThrow('no such file');
  expect(() => readSecretFile(secretFile('short\n'))).toThrow('at least 16 characters');
  expect(() => readSecretFile(secretFile(Buffer.alloc(32, 0xc0)))).toThrow('not text');
  expect(() => readSecretFile('/dev/zero')).toThrow('it is a device');
});
