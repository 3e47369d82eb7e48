// The PMI-1 and PMIx servers of a real daemon, as seen by callers that no MPI library would be.
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { FrameReader } from '../../daemon/mpi/frames.ts';
import { measureRequest, Reader } from '../../daemon/mpi/pmix/decode.ts';
import { field, header, int32, list, proc, string, WILDCARD } from '../../daemon/mpi/pmix/encode.ts';
import {
  commandLine,
  EventFile,
  folderWith,
  runScript,
  sortedLines,
  startScript,
} from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { isAlive, run } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { pmixHello, pmixRequest } from './wire.ts';

const [COMMIT, FENCE, GET, REGISTER, ALLOCATE] = [2, 3, 4, 13, 17];
const REFUSED = -12;

/** A job whose two ranks do nothing, so that the test can speak for them. */
async function idleJob(options = '') {
  const job = startScript(`--local-hosts 1:2 ${options}`, 'echo $RADIXRUN_SERVER; exec sleep 600');
  const [, namespace, port] = await job.printed(/^(.*):(\d+)\n.*\n/);

  function dial(firstWords: Uint8Array) {
    const socket = createConnection({ host: '127.0.0.1', port: Number(port) }).on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(firstWords);
    return socket;
  }

  async function connect(rank: number, claimed = namespace) {
    const socket = dial(pmixHello(claimed, rank));
    const frames = new FrameReader(socket);
    const greeting = () => frames.next(() => 4, 4);
    const status = (await greeting())!.readInt32BE();
    await greeting();
    /** The status of the reply, or undefined if the connection ends. */
    async function ask(request: Uint8Array) {
      socket.write(request);
      const reply = await frames.next(measureRequest, 1000);
      return reply && new Reader(reply).field().i32();
    }
    return { status, ask };
  }
  const fence = (rank = WILDCARD) => pmixRequest(1, FENCE, list([proc({ namespace, rank })]), list([]));
  return { job, namespace, port, dial, connect, fence };
}

test('a PMIx caller must know the name of the job, and be a running rank that is not connected', async () => {
  const { connect, namespace } = await idleJob();
  expect((await connect(0, namespace.replace('@1', '@2'))).status).toBe(REFUSED);
  expect((await connect(2)).status).toBe(REFUSED);
  expect((await connect(0)).status).toBe(0);
  expect((await connect(0)).status).toBe(REFUSED);
});

describeWith([needs.root], 'another user', () => {
  test('is refused, even with the name of the job', async () => {
    const { namespace, port } = await idleJob();
    const caller = `process.setuid(Number(process.argv[1]));
      const socket = net.connect(${port}, '127.0.0.1').once('data', (reply) => {
        console.log(String(reply.readInt32BE()));
        socket.destroy();
      });
      socket.write(fs.readFileSync(0));`;
    const statusFor = async (user: string) =>
      (await run([process.execPath, '-e', caller, user], { input: pmixHello(namespace, 0) })).stdout;
    expect(await statusFor('65534')).toBe(`${REFUSED}\n`);
    expect(await statusFor('0')).toBe('0\n');
  });
});

test('a PMIx request that cannot be served gets an error', async () => {
  const { connect, fence, namespace } = await idleJob();
  const { ask } = await connect(0);
  expect(await ask(pmixRequest(1, ALLOCATE))).toBe(-47);
  expect(await ask(pmixRequest(2, GET, field(string(namespace)), field(int32(9)), list([])))).toBe(-46);
  expect(await ask(fence(1))).toBe(-27);
  expect(await ask(fence(0))).toBe(0);
});

test('a malformed request ends its own connection and no other', async () => {
  const { job, connect, dial, fence } = await idleJob();
  const sound = await connect(0);
  for (const stray of ['GET / HTTP/1.1\r\n\r\n', '\0\0\0\x01?'])
    await once(dial(Buffer.from(stray)).resume(), 'close');
  for (const request of [pmixRequest(1, FENCE, int32(1)), header(1, 2 ** 30), header(1, 0)]) {
    expect(await (await connect(1)).ask(request)).toBeUndefined();
  }
  await job.printed(/the PMIx connection of rank 1 on local1 was closed: a request is cut short/, 'stderr');
  const again = await connect(1);
  expect(await Promise.all([sound.ask(fence()), again.ask(fence())])).toEqual([0, 0]);
});

test('under ULFM, a death between a commit and the first fence ends the job', async () => {
  const events = new EventFile();
  const { job, connect } = await idleJob(`--with-ft ulfm --events ${events.path}`);
  for (const rank of [0, 1]) {
    const { ask } = await connect(rank);
    expect(await ask(pmixRequest(1, REGISTER, list([int32(-200)]), list([])))).toBe(0);
    expect(await ask(pmixRequest(2, COMMIT))).toBe(0);
  }
  process.kill((await events.first('rank-start', { rank: 1 })).pid, 'SIGKILL');
  expect(await job.finished).toMatchObject({ status: 137 });
});

const ASK = 'ask() { echo "$*" >&3; read -r reply <&3 && echo "$reply"; }';

test('a PMI-1 request that cannot be served gets an error', async () => {
  const { stdout } = await runScript(
    '--local-hosts 1',
    `${ASK}; ask cmd=init pmi_version=3; ask cmd=get key=none; ask cmd=lookup_name service=none; ask cmd=put key=k value=${'v'.repeat(1024)}`,
  );
  expect(stdout.match(/^cmd=\w+|rc=\S+/gm)).toEqual(
    ['response_to_init', 'get_result', 'lookup_result', 'put_result'].flatMap((name) => [
      `cmd=${name}`,
      'rc=-1',
    ]),
  );
});

test("a rank has Hydra's variables for its place on its host, and only a script speaks PMI at the port", async () => {
  const { stdout } = await runScript(
    '--local-hosts 2:2 -n 3',
    'echo $MPI_LOCALRANKID/$MPI_LOCALNRANKS ${PMI_FD-none} ${PMI_PORT%:*}',
  );
  expect(sortedLines(stdout)).toEqual(['0/1', '0/2', '1/2'].map((place) => `${place} none 127.0.0.1`));
  expect((await run(commandLine('-n 1', 'printenv', 'PMI_FD', 'PMI_PORT'))).stdout).toBe('3\n');
});

test('a PMI caller at the port must know the id of a rank', async () => {
  const { dial } = await idleJob();
  const heard: Buffer[] = [];
  await once(
    dial(Buffer.from('cmd=initack pmiid=0\n')).on('data', (bytes) => heard.push(bytes)),
    'close',
  );
  expect(heard).toEqual([]);
});

describeWith([needs.linux], "Open MPI's shared memory", () => {
  test('lies in /dev/shm, and goes even if the launcher is killed', async () => {
    const script = 'echo $RADIXRUN_SERVER $OMPI_MCA_btl_sm_backing_directory; exec sleep 600';
    const job = startScript('-n 1', script);
    const [, namespace, port, directory] = await job.printed(/^(.*):(\d+) (\/dev\/shm\/.*)\n/);
    const socket = createConnection({ host: '127.0.0.1', port: Number(port) }).on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(pmixHello(namespace, 0));
    await once(socket, 'data');
    writeFileSync(`${directory}/segment`, '');
    job.child.kill('SIGKILL');
    await until(() => !existsSync(dirname(directory)));
  });
});

test('a spawned rank is found on the path of its spawn, has its values, and ends with the job', async () => {
  const child = `#!/bin/sh\n${ASK}; ask cmd=get key=port; echo $PMI_SPAWNED $PMI_RANK $RADIXRUN_RANK $$; exec sleep 600\n`;
  const folder = folderWith({ child }, 0o755);
  const words = `nprocs=1 execname=child preput_key_0=port preput_val_0=here info_key_0=path info_val_0=${folder}`;
  const job = startScript(
    '--local-hosts 2 -n 1',
    `printf '%s\\n' mcmd=spawn ${words} endcmd >&3; exec sleep 600`,
  );
  const [, pid] = await job.printed(/value=here\n1 0 1 (\d+)\n/);
  job.child.kill('SIGINT');
  expect(await job.finished).toMatchObject({ status: 130 });
  await until(() => !isAlive(Number(pid)));
});

test('other words on descriptor 3 close it, with a warning', async () => {
  const { status, stdout, stderr } = await runScript('--local-hosts 1', `${ASK}; ask hello || echo closed`);
  expect({ status, stdout }).toEqual({ status: 0, stdout: 'closed\n' });
  expect(stderr).toContain('descriptor 3 is for PMI');
});

test.each([
  ['0', 0],
  ['940198406', 6],
  ['-1', 255],
  ['256', 1],
])('an abort with the code %s gives the status %i', async (code, status) => {
  const script = `[ $PMI_RANK = 1 ] && echo cmd=abort exitcode=${code} >&3; exec sleep 600`;
  expect(await runScript('--local-hosts 2', script)).toMatchObject({ status });
});

test('ranks that wait for a failed peer keep their grace time', async () => {
  const script = `${ASK}; exec 9>&1; trap 'sleep 0.3; echo saved >&9; exit' TERM; ask cmd=init pmi_version=1 >/dev/null
    ask cmd=barrier_in >/dev/null; [ $PMI_RANK = 1 ] && exit 3; while :; do sleep 0.05; done`;
  expect(await runScript('--local-hosts 2', script)).toMatchObject({ status: 3, stdout: 'saved\n' });
});

test("a user's MCA parameters stand, and another launcher's server is hidden", async () => {
  const options = '--local-hosts 1 --with-ft ulfm --mca coll basic -x PMIX_SERVER_URI4=outer';
  const { stdout } = await runScript(
    options,
    'echo $OMPI_MCA_coll $OMPI_MCA_mpi_ft_enable ${PMIX_SERVER_URI4-unset}',
  );
  expect(stdout).toBe('basic 1 unset\n');
});
