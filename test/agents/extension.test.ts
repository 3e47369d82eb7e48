// A made-up scheduler is added the way a real one would be: one agent, one host source, and an entry in each list.
import { afterEach, expect, test, vi } from 'vitest';
import { AGENTS } from '../../launcher/agents/index.ts';
import { BOOT_COMMAND, bootScript, loaderInput } from '../../launcher/agents/shared/boot.ts';
import { parseHostList } from '../../launcher/hosts/names.ts';
import { HOST_SOURCES } from '../../launcher/hosts/sources/index.ts';
import { launch } from '../../launcher/index.ts';
import { readRequest } from '../../launcher/plan/request.ts';

/** Stands for the scheduler's remote shell. It runs its command on this machine, and refuses the host `closed`. */
const QUEUE_SHELL =
  '[ "$1" != closed ] || { echo "queue is closed"; exit 3; }; QUEUE_NODE=$1 exec /bin/sh -c "$2"';

const queueAgent = {
  name: 'queue',
  help: "through the queue's remote shell",
  scope: 'allocation',
  startsManyAtOnce: false,
  hostVariables: ['QUEUE_NODE'],
  isDefaultFor: (source) => source === 'queue',
  prepare({ remoteNode }) {
    const script = bootScript(remoteNode);
    return async ({ daemons: [daemon], order, spawn }) => {
      const { rank, host } = daemon.request;
      const { input, inputOnRequest } = loaderInput({ ...order, rank });
      const argv = ['/bin/sh', '-c', QUEUE_SHELL, 'sh', host.name, BOOT_COMMAND];
      const command = { argv, input: [script, ...input], inputOnRequest, detached: true };
      const exit = await spawn(command, (line) => daemon.readLine(line)).exited;
      daemon.fail('other', `the queue's shell ${exit.description}`);
    };
  },
  adviceFor: (output) => (output.includes('is closed') ? 'Open the queue.' : undefined),
};

const queueSource = {
  name: 'queue',
  scope: 'job',
  precedence: 25,
  read: ({ ignoreAllocation }, { QUEUE_HOSTS }) =>
    ignoreAllocation || !QUEUE_HOSTS
      ? undefined
      : { entries: parseHostList(QUEUE_HOSTS), description: "the queue's" },
};

AGENTS.push(queueAgent);
HOST_SOURCES.push(queueSource);

afterEach(() => vi.unstubAllEnvs());

async function runInQueue(hosts: string, options = {}) {
  vi.stubEnv('QUEUE_HOSTS', hosts);
  const command = ['sh', '-c', 'echo $RADIXRUN_RANK $QUEUE_NODE'];
  const job = launch({ command, includeInterfaces: ['lo'], stdout: 'ignore', ...options });
  let output = '';
  job.on('output', ({ bytes }) => (output += Buffer.from(bytes).toString()));
  return { ...(await job.result), lines: output.trim().split('\n').sort() };
}

test("a job runs on the new source's hosts, through the new agent, which keeps its own variables", async () => {
  vi.stubEnv('QUEUE_NODE', 'the-launcher');
  expect(await runInQueue('a:2,b:1', { forwardEnv: ['*'] })).toMatchObject({
    status: 0,
    lines: ['0 a', '1 a', '2 b'],
  });
});

test("a list picks among the new source's hosts", async () => {
  expect(await runInQueue('a:1,b:2', { hosts: 'b' })).toMatchObject({ status: 0, lines: ['0 b', '1 b'] });
  expect((await runInQueue('a:1', { hosts: 'c' })).message).toBe("the host c is not among the queue's");
});

test("a failure ends with the new agent's advice", async () => {
  expect((await runInQueue('closed:1')).message.split('\n')).toEqual([
    "cannot start a daemon on closed: the queue's shell exited with status 3",
    '  | queue is closed',
    '  Open the queue.',
  ]);
});

test('precedence decides between sources, and the source decides the default agent', () => {
  const env = { QUEUE_HOSTS: 'q:1', SLURM_JOB_ID: '1', SLURM_JOB_NODELIST: 's' };
  const chosen = (options: object) => {
    const { resolver, pools } = readRequest({ command: ['true'], ...options }, env);
    return [resolver.agent.name, ...pools[0]!.sequence];
  };
  expect(chosen({})).toEqual(['queue', 'q']);
  expect(chosen({ launcher: 'ssh' })).toEqual(['ssh', 'q']);
  expect(chosen({ localHosts: 1, launcher: 'queue' })).toEqual(['local', 'local1']);
  expect(chosen({ ignoreAllocation: true, hosts: 'h' })).toEqual(['ssh', 'h']);
});
