import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { writeContact } from '../../daemon/dvm/contact-file.ts';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { Listener } from '../../daemon/transport/listener.ts';
import { DVM_PATH, DVM_PROTOCOL_VERSION } from '../../lib/jobs/serving/protocol.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { radixd, radixrun } from '../support/files.ts';
import { sortedLines } from '../support/launcher.ts';
import { until } from '../support/wait.ts';
import { type Dvm, newDvm, radixctl, untilDead, useDvm } from './dvm.ts';

const refused = (words: string) => ({ status: 125, stderr: expect.stringContaining(words) });

const startByHand = (dvm: Dvm, line: string) =>
  dvm.start([process.execPath, radixd, ...`--secret-file secret --listen 127.0.0.1:0 ${line}`.split(' ')]);

const firstMember = (dvm: Dvm) => JSON.parse(readFileSync(dvm.file, 'utf8')).members[0];

describe('a running DVM', () => {
  const dvm = useDvm('--local-hosts 3 --radix 2 --log-dir logs');
  const contact = () => JSON.parse(readFileSync(dvm.file, 'utf8'));

  test('has a private contact file with several members, which a second start does not replace', async () => {
    expect(statSync(dvm.file).mode & 0o777).toBe(0o600);
    expect(contact().members).toHaveLength(4);
    expect(await dvm.ctl('start --local-hosts 1')).toMatchObject(refused('is running'));
  });

  test('status draws the tree and the jobs, without their control characters', async () => {
    const job = await dvm.detach('-n 1', 'exec sleep 600 # \x1b[2J');
    const watching = dvm.startCtl('status --watch');
    await watching.printed(/1 of 3 slots in use/);
    expect(watching.stdout).toMatch(/├─ local1 +1 +up +1\/1 .*\n│ {2}└─ local3 +3 +up +0\/1 .*\n└─ local2 /);
    expect(watching.stdout).toMatch(/running, detached .* sh -c exec sleep 600/);
    expect(watching.stdout).not.toContain('\x1b');
    await dvm.ctl(`kill ${job}`);
    await watching.printed(/cancelled \(143\)/);
  });

  test('serves metrics on loopback', async () => {
    const [url] = await dvm.startCtl('metrics --listen 0').printed(/http:\/\/127\.0\.0\.1:\S+/);
    const text = await (await fetch(url)).text();
    expect(text).toContain('radixrun_daemon_up{host="local3",daemon="3"} 1\n');
    expect(text).toContain('# TYPE radixrun_jobs_ended_total counter\n');
  });

  test('prints the same metrics as JSON', async () => {
    expect(JSON.parse((await dvm.ctl('metrics --json')).stdout)).toContainEqual({
      name: 'radixrun_root',
      help: 'The daemon that is the root',
      type: 'gauge',
      samples: [{ labels: {}, value: 0 }],
    });
  });

  test('drops a client that talks nonsense, logs that, and goes on', async () => {
    const { secret, members } = contact();
    await new Promise((ended) => {
      const opened = () => connection.send(encodePayload({ type: 'call', id: 'one' }));
      const connection = new SocketDialer(secret).dial(
        members[0],
        { opened, received() {}, drained() {}, ended },
        DVM_PATH,
      );
    });
    expect((await dvm.ctl('logs')).stdout).toMatch(/warn: dropped a client .*malformed/);
    const files = readdirSync(join(dvm.dir, 'logs')).sort();
    expect(files).toHaveLength(4);
    expect(readFileSync(join(dvm.dir, 'logs', files[0]!), 'utf8')).toContain('dropped a client');
  });

  test('says at once what is wrong with a contact file', async () => {
    const other = newDvm();
    expect(await other.ctl('status')).toMatchObject(refused('radixctl start writes it'));
    writeContact(other.file, { ...contact(), secret: 'a wrong secret of some length' });
    expect(await other.run('', 'true')).toMatchObject(refused('another secret'));
    expect(await other.ctl('stop')).toMatchObject(refused('another secret'));
    chmodSync(other.file, 0o644);
    expect(await other.ctl('status')).toMatchObject(refused('chmod 600'));
    writeFileSync(other.file, 'my thesis');
    expect(await other.ctl('start --local-hosts 1')).toMatchObject(refused('not the contact file of a DVM'));
    expect(readFileSync(other.file, 'utf8')).toBe('my thesis');
  });

  test.each([
    ['wait', 'wait needs a JOB'],
    ['kill 1 --signal FOO', '--signal must be a signal'],
    ['status --wacth', 'did you mean --watch'],
    ['grow node9', 'this DVM is on one machine only'],
    ['shrink nowhere', 'nowhere is not a host of the DVM'],
  ])('%s is refused', async (line, words) => {
    expect(await dvm.ctl(line)).toMatchObject(refused(words));
  });
});

/** Listens as the only daemon of `dvm`. It greets each client with `greeting`, and gives what it hears to `heard`. */
async function pretendToServe(dvm: Dvm, greeting: object[], heard: (message, connection) => void) {
  const secret = 'the secret of a pretended DVM';
  const listener = new Listener(secret, SILENT_LOG);
  onTestFinished(() => listener.close());
  const { port } = await listener.listen({ host: '127.0.0.1', ports: [0], advertise: undefined });
  listener.serve(DVM_PATH, (connection) => {
    for (const message of greeting) connection.send(encodePayload(message));
    const received = (bytes) => heard(decodePayload(bytes), connection);
    return { opened() {}, drained() {}, ended() {}, received };
  });
  writeContact(dvm.file, {
    secret,
    members: [`127.0.0.1:${port}`],
    home: { name: '', addresses: [] },
    reach: null,
  });
}

test('a DVM of another version is named as such, and can still be stopped', async () => {
  const dvm = newDvm();
  const heard: unknown[] = [];
  const greeting = [
    { type: 'roster', roster: 'of another shape' },
    { type: 'welcome', version: 99 },
  ];
  await pretendToServe(dvm, greeting, (message, connection) => heard.push(message) && connection.close());
  expect(await dvm.run('', 'true')).toMatchObject(refused('speaks version 99'));
  expect((await dvm.ctl('stop')).status).toBe(0);
  expect(heard).toEqual([{ type: 'call', id: 0, request: { type: 'stop' } }]);
});

test('a client passes over messages that it does not know, and says what is wrong with a malformed one', async () => {
  const dvm = newDvm();
  const roster = { isolated: false, stopping: false, epoch: 1, failed: [], members: [], hosts: [] };
  const greeting = [
    { type: 'welcome', version: DVM_PROTOCOL_VERSION, daemon: 0, silenceMs: Infinity, outageMs: 0, roster },
    { type: 'novelty' },
  ];
  await pretendToServe(dvm, greeting, ({ type, id }, connection) => {
    const answer = { type: 'answer', id, value: [{ daemon: 0, lines: 7 }], error: null };
    const events = {
      type: 'events',
      events: [{ time: 0, event: { type: 'view', epoch: 'one' } }],
      past: true,
    };
    if (type !== 'ping') connection.send(encodePayload(type === 'call' ? answer : events));
  });
  // A client rewrites the file with the roster's members, and this roster has none.
  chmodSync(dvm.file, 0o400);
  expect(await dvm.ctl('logs')).toMatchObject(
    refused('answer to logs is malformed: the answer[0].lines must be'),
  );
  expect(await dvm.ctl('events')).toMatchObject(refused('malformed message: events[0].event.epoch must be'));
  rmSync(dvm.file);
});

test("without --dvm, commands use the user's only DVM, and stop leaves nothing of it", async () => {
  const dvm = newDvm();
  const bare = (...args) => dvm.start([process.execPath, radixctl, ...args]).finished;
  expect(await bare('status')).toMatchObject(refused('no running DVM'));
  await dvm.up('--local-hosts 1');
  const second = JSON.parse((await bare('start', '--local-hosts', '1', '--json')).stdout).dvm;
  const ambiguous = await bare('status');
  await bare('--dvm', second, 'stop');
  expect(ambiguous).toMatchObject(refused('2 DVMs are running'));

  const job = dvm.start([
    process.execPath,
    radixrun,
    '--dvm',
    'search',
    'sh',
    '-c',
    'echo $$; exec sleep 600',
  ]);
  const [pid] = await job.printed(/\d+/);
  const { hosts } = await dvm.status();
  expect(await bare('stop')).toMatchObject({ status: 0, stderr: '' });
  expect(await job.finished).toMatchObject({
    status: 143,
    stderr: expect.stringContaining('the DVM was stopped'),
  });
  await untilDead(Number(pid), ...hosts.map((host) => host.pid));
  expect(readdirSync(dvm.dir, { recursive: true })).toEqual(['state']);
});

test('Ctrl-C during a start leaves no daemon, no ssh and no file', async () => {
  const dvm = newDvm();
  // Host a logs in, and host b never does.
  const agent = '#!/bin/sh\necho $$ > $1.pid\n[ $1 = b ] && exec sleep 600\nexec sh -c "$2"\n';
  writeFileSync(join(dvm.dir, 'agent'), agent, { mode: 0o700 });
  const starting = dvm.startCtl('start -H a,b --ssh-agent ./agent --include-interfaces lo --log-dir logs');
  const logs = join(dvm.dir, 'logs');
  const readyPids = () =>
    (existsSync(logs) ? readdirSync(logs) : [])
      .flatMap((name) => /"pid":(\d+).*"ready"/.exec(readFileSync(join(logs, name), 'utf8'))?.[1] ?? [])
      .map(Number);
  await until(() => readyPids().length === 2);
  const stuck = Number(await dvm.read('b.pid'));
  starting.kill('SIGINT');
  expect(await starting.finished).toMatchObject({ status: 130, stdout: '' });
  await untilDead(...readyPids(), stuck);
  expect(readdirSync(dvm.dir).sort()).toEqual(['a.pid', 'agent', 'b.pid', 'logs']);
});

test('daemons started by hand serve as a DVM', async () => {
  const dvm = newDvm();
  writeFileSync(join(dvm.dir, 'secret'), 'a secret that two daemons share', { mode: 0o600 });
  const first = startByHand(dvm, '--name a --slots 1 --dvm contact');
  await until(() => existsSync(dvm.file));
  const second = startByHand(dvm, `--name b --slots 2 --join ${firstMember(dvm)}`);
  await dvm.untilStatus(({ hosts }) => hosts[1]?.slots === 2);
  expect(sortedLines((await dvm.run('', 'echo $RADIXRUN_HOST')).stdout)).toEqual(['a', 'b', 'b']);
  first.kill('SIGKILL');
  await dvm.untilStatus(({ hosts }) => hosts[0].cause === 'gone');
  expect((await dvm.run('', 'echo $RADIXRUN_HOST')).stdout).toBe('b\nb\n');
  expect((await dvm.ctl('stop')).status).toBe(0);
  expect((await second.finished).status).toBe(0);
});

test('a daemon started by hand misses no fence of a job that was waiting for it', async () => {
  const dvm = newDvm();
  writeFileSync(join(dvm.dir, 'secret'), 'a secret that two daemons share', { mode: 0o600 });
  startByHand(dvm, '--name a --slots 2 --dvm contact');
  await until(() => existsSync(dvm.file));
  await dvm.untilStatus(({ hosts }) => hosts[0].slots === 2);
  await dvm.detach('-n 1', 'exec sleep 600');
  const job = dvm.startJob('-n 2', `"${process.execPath}" "${radixctl}" fence && echo $RADIXRUN_HOST`);
  await dvm.untilStatus(({ jobs }) => jobs[1]?.state === 'queued');
  startByHand(dvm, `--name b --slots 1 --join ${firstMember(dvm)}`);
  const { status, stdout } = await job.finished;
  expect([status, sortedLines(stdout)]).toEqual([0, ['a', 'b']]);
  expect((await dvm.ctl('stop')).status).toBe(0);
});

test('help and completion know every command and its options', async () => {
  const dvm = newDvm();
  const ctl = async (...args) => (await dvm.start([process.execPath, radixctl, ...args]).finished).stdout;
  expect(await ctl('--help')).toMatch(/start.*status.*grow.*shrink.*attach.*wait.*kill.*stop.*fence.*sim/s);
  expect(await ctl('start', '--help')).toMatch(/--dvm FILE.*--hostfile FILE.*--radix K/s);
  const complete = (line) =>
    `COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _radixctl; echo "\${COMPREPLY[@]}"`;
  const script = [
    await ctl('--completion'),
    ...['st', 'shrink --n', 'sim --ht'].map((typed) => complete(`radixctl ${typed}`)),
  ].join('\n');
  expect((await dvm.start(['bash', '-c', script]).finished).stdout).toBe(
    'start status stop\n--now\n--html\n',
  );
});

test('stop takes a daemon that hangs up as it ends for ended, not for silent', async () => {
  const dvm = newDvm();
  const ending = createServer((socket) => {
    ending.close();
    socket.destroy();
  });
  await once(ending.listen(0, '127.0.0.1'), 'listening');
  const members = [`127.0.0.1:${ending.address().port}`];
  const home = { name: hostname(), addresses: [] };
  writeContact(dvm.file, { secret: 'a secret that is long enough', members, home, reach: null });
  expect(await dvm.ctl('stop')).toMatchObject({ status: 0, stderr: expect.stringContaining('stale') });
});
