// radixrun/client and radixctl's commands for ranks, in real jobs.
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { newDvm } from '../dvm/dvm.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { commandLine, EventFile, runScript, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { mustRun, run, start } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';

const NODE = [process.execPath, '--input-type=module', '-e'];
/** There the package can import itself by name. */
const IN_PACKAGE = { cwd: inRepository('.') };
const RADIXCTL = `radixctl() { '${process.execPath}' '${inRepository('dist/bin/radixctl.cjs')}' "$@"; }`;

/** Runs `body` as each rank. It has `job`, `say` to print JSON, and `codeOf` for the error of a call. */
function startRanks(options: string, body: string) {
  const script = `import { connect } from 'radixrun/client';
    const job = await connect();
    const say = (...values) => console.log(JSON.stringify([job.rank, ...values]));
    const codeOf = (call) => call.then(() => 'none', ({ code, failed }) => [code, ...failed].join(' '));
    ${body}`;
  return start(commandLine(options, ...NODE, script), IN_PACKAGE);
}

async function saidBy(ranks: ReturnType<typeof startRanks>, expectedStatus = 0) {
  const { status, stdout, stderr } = await ranks.finished;
  expect(status, stderr).toBe(expectedStatus);
  return sortedLines(stdout).map((line) => JSON.parse(line));
}

test('fences carry data, run side by side and take a subset', async () => {
  const ranks = startRanks(
    '--local-hosts 2:2 --radix 2',
    `const names = job.rank % 2 ? ['a', 'b'] : ['b', 'a'];
    const both = await Promise.all(names.map((name) => job.fence(name, { data: name + job.rank })));
    const pair = await job.fence('a', { members: [job.rank % 2, 2 + job.rank % 2], data: job.rank });
    say(job.size, both.flatMap(({ data }) => [...data.values()]).sort().join(''), [...pair.data.keys()]);`,
  );
  const expected = [0, 1, 2, 3].map((rank) => [rank, 4, 'a0a1a2a3b0b1b2b3', [rank % 2, 2 + (rank % 2)]]);
  expect(await saidBy(ranks)).toEqual(expected);
});

test('many large values arrive whole, though put without waiting', async () => {
  const ranks = startRanks(
    '--local-hosts 2 --strategy ring',
    `const keys = [1, 2, 3, 4, 5];
    const valueOf = (rank, key) => Buffer.alloc(4 * 2 ** 20, 10 * rank + key);
    await Promise.all(keys.map((key) => job.put('k' + key, valueOf(job.rank, key))));
    say(await Promise.all(keys.map(async (key) => valueOf(1 - job.rank, key).equals(await job.get(1 - job.rank, 'k' + key)))));`,
  );
  expect(await saidBy(ranks)).toEqual([0, 1].map((rank) => [rank, Array(5).fill(true)]));
});

test('survivors hear of a lost host, keep its values, and fence without it', async () => {
  const events = new EventFile();
  const ranks = startRanks(
    `--local-hosts 4 --radix 2 --success any --events ${events.path}`,
    `const heard = [];
    job.on('failure', ({ rank, host, status }) => heard.push([rank, host, status]));
    await job.put('name', { of: job.rank });
    await job.fence();
    if (job.rank === 0) {
      console.error('ready');
      await job.get(0, 'never');
    }
    const strict = await codeOf(job.fence());
    const { data, failed } = await job.fence('on', { data: 1, onFailure: 'continue' });
    say(strict, [...data.keys()], failed, heard, await job.get(0, 'name'), await codeOf(job.get(0, 'other')), (await connect()).failed);`,
  );
  await ranks.printed(/ready/, 'stderr');
  process.kill(await events.daemonPid(1), 'SIGKILL');
  const expected = ['FENCE_FAILED 0', [1, 2, 3], [0], [[0, 'local1', 123]], { of: 0 }, 'PEER_FAILED 0', [0]];
  expect(await saidBy(ranks)).toEqual([1, 2, 3].map((rank) => [rank, ...expected]));
});

test('on a DVM, jobs keep their values apart, and their fences outlive the root', async () => {
  const folder = scratchDir();
  const radixctl = (...args: string[]) =>
    mustRun([process.execPath, inRepository('dist/bin/radixctl.cjs'), ...args, '--dvm', `${folder}/dvm`], {
      env: { XDG_STATE_HOME: folder },
    });
  onTestFinished(() => radixctl('stop'));
  await radixctl('start', '--local-hosts', '2:2');
  const { hosts } = JSON.parse(await radixctl('status', '--json'));
  const jobs = ['a', 'b'].map((name) =>
    startRanks(
      `--dvm ${folder}/dvm -n 2 --map-by node`,
      `const { existsSync } = await import('node:fs');
      await job.put('name', '${name}');
      let inStep = true;
      for (let step = 0, after = 0; after < 20; step++) {
        const { data } = await job.fence('step', { data: [step, existsSync('${folder}/killed')] });
        inStep &&= data.get(1 - job.rank)[0] === step;
        if (data.get(0)[1]) after++;
        if (step === 0) console.error('ready');
      }
      say(inStep, await job.get(1 - job.rank, 'name'));`,
    ),
  );
  for (const job of jobs) await job.printed(/ready/, 'stderr');
  process.kill(hosts.find(({ daemon }) => daemon === 0).pid, 'SIGKILL');
  writeFileSync(`${folder}/killed`, '');
  const expected = ['a', 'b'].map((name) => [0, 1].map((rank) => [rank, true, name]));
  expect(await Promise.all(jobs.map((job) => saidBy(job)))).toEqual(expected);
});

test('on a DVM, fences go around a root that is stopped and is never declared dead', async () => {
  const dvm = await newDvm().up('--local-hosts 2 --keepalive-time 0');
  const job = startRanks(
    `--dvm ${dvm.file} -n 2 --map-by node`,
    `const { existsSync, writeFileSync } = await import('node:fs');
    await job.fence();
    console.error('ready');
    while (!existsSync('${dvm.dir}/stopped')) await new Promise((resolve) => setTimeout(resolve, 10));
    await job.put('large', Buffer.alloc(2 ** 21, job.rank));
    for (let step = 0; step < 20; step++) await job.fence();
    say((await job.get(1 - job.rank, 'large')).equals(Buffer.alloc(2 ** 21, 1 - job.rank)));
    writeFileSync('${dvm.dir}/passed' + job.rank, 'yes\\n');`,
  );
  await job.printed(/ready/, 'stderr');
  const root = await dvm.killRoot('SIGSTOP');
  dvm.open('stopped');
  await Promise.all([dvm.read('passed0'), dvm.read('passed1')]).finally(() =>
    process.kill(root.pid, 'SIGCONT'),
  );
  expect(await saidBy(job)).toEqual([0, 1].map((rank) => [rank, true]));
});

test('a rank that has finished is missed at a fence, but has not failed', async () => {
  const ranks = startRanks(
    '--local-hosts 2',
    'if (job.rank === 0) say(await codeOf(job.fence()), job.failed);',
  );
  expect(await saidBy(ranks)).toEqual([[0, 'FENCE_FAILED 1', []]]);
});

test('a bad, aborted or late call rejects, and the connection goes on', async () => {
  const ranks = startRanks(
    '--local-hosts 1',
    `const calls = [
      job.get(1, 'k'), job.put('', 1), job.fence('f', { members: [] }), job.fence('f', { timeout: 1 }),
      job.put('k', () => {}), job.put('k', Buffer.alloc(4 * 2 ** 20 + 1)),
      job.get(0, 'k', { signal: AbortSignal.timeout(1) }), job.put('other', 1),
    ];
    const codes = await Promise.all(calls.map(codeOf));
    const waiting = codeOf(job.get(0, 'k'));
    await job.close();
    say(...codes, await waiting, await codeOf(job.fence()));`,
  );
  const codes = [
    ...Array(4).fill('BAD_ARGUMENT'),
    'BAD_PAYLOAD',
    'TOO_LARGE',
    'ABORTED',
    'none',
    'CLOSED',
    'CLOSED',
  ];
  expect(await saidBy(ranks)).toEqual([[0, ...codes]]);
});

test('radixctl passes values as they were typed', async () => {
  const script = `${RADIXCTL}; set -e; i=0
    for value in 007 -5 '--x=1' '"a  b"' '' --help; do
      i=$((i + 1))
      if [ $RADIXRUN_RANK = 0 ]; then radixctl put 0$i "$value"; else radixctl get 0 0$i; fi
    done
    radixctl fence done`;
  const ended = await runScript('--local-hosts 2', script);
  expect(ended).toMatchObject({ status: 0, stdout: '007\n-5\n--x=1\n"a  b"\n\n--help\n', stderr: '' });
});

test("radixctl's status tells a missing rank from a timeout and from a mistake", async () => {
  const script = `${RADIXCTL}; [ $RADIXRUN_RANK = 1 ] && exit
    for call in fence 'fence --on-failure continue' 'get 1 k' 'get 0 k --timeout 10ms' 'get 2 k' 'put k'; do
      radixctl $call; echo "status $?"
    done 2>&1`;
  expect((await runScript('--local-hosts 2', script)).stdout).toBe(
    [
      'radixctl: the fence "fence" failed: rank 1 ended before entering it\nstatus 1',
      '1\nstatus 0',
      'radixctl: rank 1 ended without putting "k"\nstatus 1',
      'radixctl: the get was aborted by --timeout 10ms\nstatus 124',
      'radixctl: rank must be a whole number from 0 to 1, not 2\nstatus 125',
      'radixctl: put needs a VALUE: see radixctl put --help\nstatus 125\n',
    ].join('\n'),
  );
});

test('outside a job, and under restart, a client is told why it cannot connect', async () => {
  const outside = await run(['sh', '-c', `${RADIXCTL}; radixctl fence`], {
    env: { RADIXRUN_SERVER: undefined },
  });
  expect(outside).toMatchObject({
    status: 125,
    stderr: expect.stringContaining('not a rank of a radixrun job'),
  });
  const restarting = await runScript('--local-hosts 1 --on-failure restart', `${RADIXCTL}; radixctl fence`);
  expect(restarting).toMatchObject({
    status: 125,
    stderr: expect.stringContaining('use --on-failure restart-all'),
  });
});

describeWith([needs.sshd], 'the map-reduce example on ssh hosts', () => {
  const net = useTestnet(4);
  const kmeans = [process.execPath, inRepository('examples/map-reduce/kmeans.js'), '30'];

  test('resumes from its cache after a crashed host, with the result of an undisturbed run', async () => {
    const keepalive = '--keepalive-time 1 --keepalive-interval 500ms --keepalive-probes 4';
    const options = `-H node1,node2,node3,node4 -n 3 --spares 1 --on-failure restart-all ${keepalive}`;
    // Rank 0 stops itself, so that the crash cannot come too late.
    const hold = `const { log } = console; console.log = (line) => { log(line);
      if (line === 'step 10' && process.env.RADIXRUN_ATTEMPT === '1') process.kill(process.pid, 'SIGSTOP'); };`;
    const held = kmeans.toSpliced(1, 0, '--import', `data:text/javascript,${encodeURIComponent(hold)}`);
    const job = net.start(commandLine(options, ...held, '50'));
    await job.printed(/^step 10$/m);
    await net.crash('node1');
    const { status, stdout, stderr } = await job.finished;
    expect(status, stderr).toBe(0);
    expect(
      Number(stdout.match(/^attempt 2 starts after step (\d+) on 3 ranks$/m)?.[1]),
    ).toBeGreaterThanOrEqual(9);

    const undisturbed = await run(commandLine('--local-hosts 1', ...kmeans, '0'));
    expect(stdout.match(/^centres .*/m)?.[0]).toBe(undisturbed.stdout.match(/^centres .*/m)![0]);
  });
});
