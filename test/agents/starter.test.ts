// The starter with stand-ins for ssh, for what a real one does not do on demand. hosts.test.ts uses the real one.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { attachJobs } from '../../daemon/jobs/index.ts';
import { adviceForSsh } from '../../launcher/agents/ssh/faults.ts';
import { DaemonStarter } from '../../launcher/daemons/daemon-starter.ts';
import { found } from '../support/daemons.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { isAlive } from '../support/processes.ts';
import { until } from '../support/wait.ts';

const BUNDLES = inRepository('dist/bundle');

async function setUp(options: object, size = 2) {
  const starter = new DaemonStarter({ thisMachineOnly: true, ...options });
  const root = await found({ size, survivors: 'root' });
  attachJobs(root);
  const end = () => root.close().then(() => starter.close());
  onTestFinished(end);
  const start = (names: string[], signal?: AbortSignal) =>
    starter.start(
      names.map((name, index) => ({ rank: index + 1, host: { name, local: name.startsWith('local') } })),
      { secret: root.secret, contacts: [root.address] },
      signal,
    );
  return { starter, root, start, end };
}

/** Options for an agent that runs `script` in a scratch folder, with the host as $1 and the command as $2. */
function standIn(script: string) {
  const folder = scratchDir();
  writeFileSync(`${folder}/agent`, `#!/bin/sh\ncd ${folder}\n${script}\n`, { mode: 0o755 });
  const read = (name: string) =>
    existsSync(`${folder}/${name}`) ? readFileSync(`${folder}/${name}`, 'utf8') : '';
  return {
    read,
    thisMachineOnly: false,
    sshAgent: `missing-agent : ${folder}/agent`,
    includeInterfaces: ['lo'],
  };
}

test('local daemons join under their ranks, show no secret, and exit with the overlay', async () => {
  const { root, start, end } = await setUp({}, 4);
  const pids = (await Promise.all(start(['local1', 'local2', 'local3']))).map(({ pid }) => pid);
  expect(root.view.members).toEqual([0, 1, 2, 3]);
  for (const file of ['cmdline', 'environ']) {
    expect(readFileSync(`/proc/${pids[0]}/${file}`, 'utf8')).not.toContain(root.secret);
  }
  await end();
  expect(pids.filter(isAlive)).toEqual([]);
});

test('an abandoned daemon is killed, even if it is stopped, and its rank can be started again', async () => {
  const { starter, root, start } = await setUp({});
  const { pid } = await start(['local1'])[0];
  process.kill(pid, 'SIGSTOP');
  starter.abandon(1);
  await until(() => root.view.failed.includes(1) && !isAlive(pid));
  expect(await start(['local1'])[0]).toMatchObject({ state: 'up' });
  expect(root.peer(1)?.incarnation).toBe(2);
});

test('with a log level, the lines of the daemons reach the caller', async () => {
  const lines: string[] = [];
  const { start, end } = await setUp({ logLevel: 'debug', onOutput: (_, line) => lines.push(line) });
  const { pid } = await start(['local1'])[0];
  await end();
  expect(new Set(lines.map((line) => JSON.parse(line).pid))).toEqual(new Set([pid]));
});

test('no more daemons start at once than the concurrency allows', async () => {
  const agent = standIn('echo + >>log; sleep 0.1; echo - >>log; echo no route; exit 255');
  const { start } = await setUp({ ...agent, launchConcurrency: 3 });
  const results = await Promise.all(start('abcdefghij'.split('')));
  expect(results.map(({ kind }) => kind)).toEqual(Array(10).fill('unreachable'));
  let running = 0;
  const levels = agent
    .read('log')
    .trim()
    .split('\n')
    .map((sign) => (running += sign === '+' ? 1 : -1));
  expect(Math.max(...levels)).toBeLessThanOrEqual(3);
});

test('cancelling settles the running and the waiting, and ends their processes', async () => {
  const agent = standIn('trap "" TERM; echo $$ >>pids; exec sleep 1000');
  const { start, end } = await setUp({ ...agent, launchConcurrency: 1 });
  const cancel = new AbortController();
  const results = start(['a', 'b'], cancel.signal);
  const pid = Number(await until(() => agent.read('pids')));
  cancel.abort();
  expect(await Promise.all(results)).toMatchObject([{ kind: 'cancelled' }, { kind: 'cancelled' }]);
  await end();
  expect([agent.read('pids'), isAlive(pid)]).toEqual([`${pid}\n`, false]);
});

test('a failure is not held up by a control master that keeps the pipes', async () => {
  const agent = standIn('sleep 1000 & echo $! >master; echo "no entry" >&2; exit 255');
  const { start } = await setUp(agent);
  const result = await start(['a'])[0];
  process.kill(Number(agent.read('master')));
  expect(result).toMatchObject({ kind: 'unreachable', output: 'no entry' });
});

test('a login that fails without a word is tried again', async () => {
  const agent = standIn('echo >>tries; [ $(wc -l <tries) -gt 2 ] || exit 255; exec sh -c "$2"');
  const { start } = await setUp(agent);
  expect(await start(['a'])[0]).toMatchObject({ state: 'up' });
});

test('an sshd that hangs up every time is suspected of PerSourcePenalties, and a refused key is not', () => {
  expect(adviceForSsh('Connection closed by 10.0.0.2 port 22')).toContain('PerSourcePenalties');
  expect(adviceForSsh('kex_exchange_identification: read: Connection reset by peer')).toContain('PerSource');
  expect(adviceForSsh('Permission denied (publickey).\nConnection closed by 10.0.0.2 port 22')).not.toContain(
    'PerSource',
  );
});

test('what a login prints is not taken for the log of the daemon, however late it comes', async () => {
  const lines: string[] = [];
  const late = '{ until [ -e up ]; do sleep 0.02; done; echo banner; printf "no newline"; cat; } >&2';
  const agent = standIn(`pwd >folder; exec 3>&1; sh -c "$2" 2>&1 >&3 | ${late}`);
  const { start, end } = await setUp({ ...agent, logLevel: 'info', onOutput: (_, line) => lines.push(line) });
  await start(['a'])[0];
  writeFileSync(`${agent.read('folder').trim()}/up`, '');
  await end();
  expect(lines.map((line) => JSON.parse(line).msg)).toContain('closed');
});

test('a host that prints without end costs bounded memory', async () => {
  const { start } = await setUp(
    standIn('head -c 20000000 /dev/zero | tr "\\0" x; echo; echo the end; exit 1'),
  );
  const { output } = await start(['a'])[0];
  // An endless line comes in parts, which end wherever a read did.
  expect(output).toMatch(/^[x\n]{65000,65536}\nthe end$/);
});

test('a host that has the very same code is not sent it', async () => {
  const agent = standIn('tee input | sh -c "$2"');
  const { start, end } = await setUp(agent);
  expect(await start(['a'])[0]).toMatchObject({ state: 'up' });
  await end();
  expect(agent.read('input').split('\n')).toHaveLength(3);
});

/** An agent for a host whose dist/bundle holds only what `fill` puts there. It passes its input through `filter`. */
function standInWithOwnCode(fill: string, filter = 'cat') {
  // The same length, because the line states its own.
  const elsewhere = `./${'b'.repeat(Buffer.byteLength(BUNDLES) - 2)}`;
  const redirect = `read -r script; read -r manifest; printf '%s\\n' "$script"
    printf '%s\\n' "$manifest" | sed 's|${BUNDLES}|${elsewhere}|g'`;
  return standIn(`mkdir ${elsewhere}; (cd ${elsewhere}; ${fill}); { ${redirect}; ${filter}; } | sh -c "$2"`);
}

test.for([
  ['nothing', ':'],
  ['other code of the same size', `cp ${BUNDLES}/daemon.* .; sed -i s/function/FUNCTION/ daemon.cjs`],
  ['half of it', `cp ${BUNDLES}/daemon.cjs .`],
  ['a named pipe', 'mkfifo daemon.cjs daemon.v8'],
] as const)('a host that has %s in the place of the code is sent it', async ([, fill]) => {
  const agent = standInWithOwnCode(fill, 'tee code');
  const { start, end } = await setUp(agent);
  expect(await start(['a'])[0]).toMatchObject({ state: 'up' });
  await end();
  expect(agent.read('code').startsWith(readFileSync(`${BUNDLES}/daemon.cjs`, 'utf8'))).toBe(true);
});

test('code that is cut short is never run', async () => {
  const { start } = await setUp(standInWithOwnCode(':', 'head -c 50000'));
  expect(await start(['a'])[0]).toMatchObject({
    kind: 'other',
    output: expect.stringContaining('cut short'),
  });
});

test('input of which an rc file took a line is never run, or shown', async () => {
  const { root, start } = await setUp(standIn('read -r taken; sh -c "$2"'));
  const { message } = await start(['a'])[0];
  expect(message).toContain('an rc file must not read it');
  expect(message).not.toContain(root.secret);
});

test('an agent may wait for the end of its input before it passes any on', async () => {
  const { start, end } = await setUp(standIn('cat >all; cat all | sh -c "$2"'));
  const result = await start(['a'])[0];
  expect(result).toMatchObject({ state: 'up' });
  await end();
  expect(isAlive(result.pid)).toBe(false);
});

test('a bad option is refused before anything starts', () => {
  const create = (options: object) => () => new DaemonStarter({ thisMachineOnly: false, ...options });
  expect(create({ ports: '9-1' })).toThrow('--ports');
  expect(create({ sshAgent: 'missing-agent' })).toThrow('cannot find "missing-agent"');
  expect(create({ sshAgent: 'sh', sshArgs: '"open' })).toThrow('--ssh-args');
});
