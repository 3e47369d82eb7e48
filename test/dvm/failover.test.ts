import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readContact, writeContact } from '../../daemon/dvm/contact-file.ts';
import { EventFile } from '../support/launcher.ts';
import { COUNTING, checkCounting, gate, newDvm, untilDead, untilMoreFrom } from './dvm.ts';

test('input, waiting clients, the queue and the event stream all outlive the root', async () => {
  const dvm = await newDvm().up('--local-hosts 3 --strategy ring');
  const original = readFileSync(dvm.file);
  const stream = dvm.startCtl('events');
  const bytes = randomBytes(12 * 2 ** 20);
  const script = `{ dd bs=1024 count=5000 iflag=fullblock status=none; echo yes > half; ${gate('on')}; cat; } | sha256sum`;
  const events = new EventFile();
  const reader = dvm.startJob(`-n 1 --events ${events.path}`, script, { input: bytes });
  await dvm.read('half');
  // Only the root is offered, so it is the root that keeps the backlog.
  const contact = readContact(dvm.file);
  writeContact(dvm.file, { ...contact, members: contact.members.slice(0, 1) });
  const detached = await dvm.detach('-n 2', `echo early; ${gate('on')}; echo late; exit 4`);
  writeContact(dvm.file, contact);
  const waiting = dvm.startCtl(`wait ${detached}`);
  const queued = dvm.startJob('-n 3', 'echo ran');
  await dvm.untilStatus(({ jobs }) => jobs.length === 3);
  await stream.printed(/job-queued/);

  await dvm.killRoot();
  dvm.open('on');
  const sum = createHash('sha256').update(bytes).digest('hex');
  expect(await reader.finished).toMatchObject({ status: 0, stdout: `${sum}  -\n`, stderr: '' });
  expect(['job-start', 'rank-start', 'rank-exit'].map((type) => events.all(type).length)).toEqual([1, 1, 1]);
  expect((await waiting.finished).status).toBe(4);
  expect(await queued.finished).toMatchObject({ status: 0, stdout: 'ran\n'.repeat(3) });

  writeFileSync(dvm.file, original);
  const attached = await dvm.ctl(`attach ${detached}`);
  expect(attached.stdout).toContain('late\n');
  expect(attached.stderr).toContain('was dropped');
  await stream.printed(/("job-end".*){3}/s);
  await dvm.ctl('stop');
  expect((await stream.finished).status).toBe(0);
  const told = stream.stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const count = (type) => told.filter((event) => event.type === type).length;
  expect(['job-start', 'rank-start', 'rank-exit', 'job-end'].map(count)).toEqual([3, 6, 6, 3]);
  expect(told).toContainEqual(
    expect.objectContaining({ version: 1, type: 'daemon-down', daemon: 0, cause: 'gone' }),
  );
});

test('a client and an attached reader lose nothing to a root that goes silent', async () => {
  const keepalive = '--keepalive-time 2 --keepalive-interval 1 --keepalive-probes 3';
  const dvm = await newDvm().up(`--local-hosts 2 ${keepalive}`);
  const own = dvm.startJob('--host local1', COUNTING);
  const job = await dvm.detach('--host local2', `${gate('begin')}; ${COUNTING}`);
  const reader = dvm.startCtl(`attach ${job}`);
  dvm.open('begin');
  await Promise.all([untilMoreFrom(own, ['local1']), untilMoreFrom(reader, ['local2'])]);

  const { pid } = await dvm.killRoot('SIGSTOP');
  try {
    await dvm.untilStatus(({ root }) => root !== 0);
    dvm.open('enough');
    expect([(await own.finished).status, (await reader.finished).status]).toEqual([0, 0]);
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  expect([checkCounting(own.stdout), checkCounting(reader.stdout)]).toEqual([['local1'], ['local2']]);
  await untilDead(pid);
});

test('a detached job finds a new host by itself, and shrink drains or preempts', async () => {
  const dvm = await newDvm().up('--local-hosts 2');
  const script = `echo $RADIXRUN_HOST > attempt$RADIXRUN_ATTEMPT; ${gate('done')}`;
  const job = await dvm.detach('-n 1 --on-failure restart', script);
  expect(await dvm.read('attempt1')).toBe('local1');
  expect(await dvm.ctl('shrink --now local1')).toMatchObject({ status: 0, stdout: 'Removed local1\n' });
  expect(await dvm.read('attempt2')).toBe('local2');

  const queued = dvm.startJob('-n 1', 'echo $RADIXRUN_HOST');
  await dvm.untilStatus(({ jobs }) => jobs.length === 2);
  await dvm.ctl('grow local7:2');
  expect(await queued.finished).toMatchObject({ status: 0, stdout: 'local7\n' });

  const tooLarge = dvm.startJob('-n 3', 'true');
  await dvm.untilStatus(({ jobs }) => jobs.length === 2);
  const shrinking = dvm.startCtl('shrink local2');
  expect(await tooLarge.finished).toMatchObject({
    status: 125,
    stderr: expect.stringContaining('no longer fits'),
  });
  const draining = (await dvm.status()).hosts.find(({ host }) => host === 'local2');
  expect(draining).toMatchObject({ health: 'draining', usedSlots: 1 });
  dvm.open('done');
  expect((await shrinking.finished).status).toBe(0);
  expect(JSON.parse((await dvm.ctl(`wait ${job} --json`)).stdout)).toMatchObject({ status: 0, attempts: 2 });
  await untilDead(draining.pid);
});

test('shrink --timeout lets ranks end that are in time, and preempts the others', async () => {
  const dvm = await newDvm().up('--local-hosts 3');
  const script = `echo $RADIXRUN_HOST > attempt$RADIXRUN_ATTEMPT; ${gate('done')}`;
  const job = await dvm.detach('-n 1 --on-failure restart', script);
  expect(await dvm.read('attempt1')).toBe('local1');
  expect(await dvm.ctl('shrink --timeout 0.2 local1')).toMatchObject({
    status: 0,
    stdout: 'Removed local1\n',
  });
  expect(await dvm.read('attempt2')).toBe('local2');

  const patient = dvm.startCtl('shrink --timeout 3600 local2');
  await patient.printed(/waiting for the ranks on local2 to end/, 'stderr');
  dvm.open('done');
  expect((await patient.finished).status).toBe(0);
  expect(JSON.parse((await dvm.ctl(`wait ${job} --json`)).stdout)).toMatchObject({ status: 0, attempts: 2 });
});

test('a client whose DVM dies says so, and exits with 123', async () => {
  const dvm = await newDvm().up('--local-hosts 1');
  const job = dvm.startJob('', 'echo $$; exec sleep 600');
  const [pid] = await job.printed(/\d+/);
  for (const host of (await dvm.status()).hosts) process.kill(host.pid, 'SIGKILL');
  expect(await job.finished).toMatchObject({
    status: 123,
    stderr: expect.stringContaining('the DVM has ended'),
  });
  await untilDead(Number(pid));

  for (const stale of [await dvm.ctl('status'), await dvm.run('', 'true')]) {
    expect(stale).toMatchObject({ status: 125, stderr: expect.stringContaining('is stale') });
  }
  await dvm.up('--local-hosts 1');
});
