// What a script written for torchrun relies on. scripts/accept/pytorch.ts runs the real PyTorch.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { describeMachine } from '../../daemon/jobs/describe.ts';
import { advice } from '../../daemon/jobs/thread-watch.ts';
import { recordedException } from '../../daemon/jobs/torchrun.ts';
import { parseCommandLine } from '../../launcher/cli/command-line.ts';
import { OF_TORCHRUN } from '../../launcher/cli/flags/torchrun.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { commandLine, folderWith, runScript, sortedLines } from '../support/launcher.ts';
import { describeWith, needs, program } from '../support/needs.ts';
import { mustRun, start } from '../support/processes.ts';

const errorFile = (traceback: string) =>
  JSON.stringify({ message: { message: 'Error', extraInfo: { py_callstack: traceback, timestamp: '1' } } });
const raise = (name: string) =>
  `printf %s '${errorFile(`Traceback:\n  here\n${name}\n`)}' >$TORCHELASTIC_ERROR_FILE`;

test("a rank has torchrun's variables, and not those of an outer job", async () => {
  const names =
    'GROUP_RANK GROUP_WORLD_SIZE ROLE_RANK ROLE_WORLD_SIZE ROLE_NAME TORCH_NCCL_ASYNC_ERROR_HANDLING'
      .split(' ')
      .concat(
        ['RUN_ID', 'RESTART_COUNT', 'MAX_RESTARTS', 'USE_AGENT_STORE'].map((name) => `TORCHELASTIC_${name}`),
      );
  const { stdout } = await runScript(
    '--local-hosts 2:2 -n 3 --on-failure restart-all --retries 1 --backoff 0 -x *',
    `[ $RADIXRUN_ATTEMPT = 2 ] && echo $${names.join(' $')}`,
    { env: { TORCHELASTIC_USE_AGENT_STORE: 'True', ROLE_RANK: '9', TORCH_NCCL_ASYNC_ERROR_HANDLING: '2' } },
  );
  expect(sortedLines(stdout)).toEqual(
    ['0 2 0', '0 2 1', '1 2 2'].map((place) => `${place} 3 default 2 radixrun-1 1 4 False`),
  );
});

test("torchrun's options are refused with what takes their place, which its page has too", () => {
  expect(() => parseCommandLine(['--nproc_per_node=8', 'train.py'], {})).toThrow('use -N');
  const page = readFileSync(inRepository('docs/torchrun.md'), 'utf8');
  expect(
    [...OF_TORCHRUN.keys()].filter((name) => !page.includes(`\`--${name.replaceAll('_', '-')}`)),
  ).toEqual([]);
});

describe('the closing table', () => {
  /** Rank 1 raises first, and is still cleaning up when rank 0 ends. The date keeps coarse file times apart. */
  const afterRank1 = (ending: string) =>
    runScript(
      '--local-hosts 2',
      `if [ $RANK = 1 ]; then ${raise('ValueError')}; touch -t 200001010000 $TORCHELASTIC_ERROR_FILE raised; exec sleep 600; fi
       until [ -e raised ]; do sleep 0.02; done; ${ending}`,
      { cwd: scratchDir() },
    );

  test('has the exception that was raised first, although another rank exited sooner', async () => {
    const { status, stderr } = await afterRank1(`${raise('ConnectionError')}; exit 1`);
    expect(status).toBe(1);
    expect(stderr).toMatch(
      /first cause +rank 1 on local2 raised.*\n +host +local2\n +traceback +Traceback:\n {17}here\n +ValueError\n +then +rank 0 /,
    );
  });

  test('blames a rank that died without an exception, and not those that raised one', async () => {
    const { stderr } = await afterRank1('kill -9 $$');
    expect(stderr).toMatch(/first cause +rank 0 on local1 was killed by SIGKILL/);
    expect(stderr).not.toContain('ValueError');
  });

  test('also has the exception that ended a job which had recovered before', async () => {
    const script = `[ $RADIXRUN_ATTEMPT = 1 ] || ${raise('KeyError')}; echo words >&2; exit 1`;
    const { stderr } = await runScript('-n 1 --retries 1 --backoff 0', script);
    expect(stderr).toMatch(/first cause .*stderr +words\n.*last cause .*attempt 2.*traceback .*KeyError\n/s);
  });
});

describe('an error file', () => {
  const tracebackOf = (text: string) =>
    recordedException(folderWith({ 'torchelastic-error.json': text }))?.traceback;

  test('gives the whole last lines of a long traceback, or a plain message', () => {
    expect(tracebackOf(errorFile(`${'  frame é\n'.repeat(9000)}Error\n`))).toMatch(
      /^…\n( {2}frame é\n){371}Error$/,
    );
    expect(tracebackOf('{"message":"out of data"}')).toBe('out of data');
  });

  test('is passed over if it is torn, foreign, too large or a pipe', async () => {
    for (const text of ['', '{"message":{"mess', '{"message":3}', errorFile('x'.repeat(2 ** 20))])
      expect(tracebackOf(text)).toBeUndefined();
    const folder = scratchDir();
    await mustRun(['mkfifo', join(folder, 'torchelastic-error.json')]);
    expect(recordedException(folder)).toBeUndefined();
  });
});

describeWith([program('python3', 'python3')], 'Python', () => {
  test('shows a line as it is printed, although the output is no terminal', async () => {
    const line = commandLine('-n 1', 'python3', '-c', 'import signal; print("step 1"); signal.pause()');
    const job = start(line, { env: { PYTHONUNBUFFERED: undefined } });
    expect((await job.printed(/.*\n/))[0]).toBe('step 1\n');
  });
});

const twoCores = () => (describeMachine().cores > 1 ? undefined : 'two cores');

describeWith(
  [needs.linux, twoCores, program('cc', 'gcc'), program('taskset', 'util-linux')],
  'OpenMP',
  () => {
    const SOURCE = `#include <stdio.h>
    #include <unistd.h>
    int main(void) {
      #pragma omp parallel
      getpid();
      puts("ready"); fflush(stdout); pause();
    }`;
    const env = { OMP_NUM_THREADS: undefined, MKL_NUM_THREADS: undefined, OPENBLAS_NUM_THREADS: undefined };

    async function compiled() {
      const binary = join(scratchDir(), 'threads');
      await mustRun(['cc', '-fopenmp', '-x', 'c', '-o', binary, '-'], { input: SOURCE });
      return binary;
    }

    test('ranks that each take all cores get a warning, also behind a script', async () => {
      const job = start(commandLine('--local-hosts 1:2', 'sh', '-c', '"$0"; :', await compiled()), { env });
      await job.printed(
        /warning: 2 processes on local1 each start a thread .* -x OMP_NUM_THREADS=\d+\n/,
        'stderr',
      );
    });

    test('a rank that is alone, limited or bound gets none, and nor does one with threads of another kind', async () => {
      const binary = await compiled();
      const isWarned = async (ranks: number, ...argv: string[]) => {
        const rank = start(argv, { env });
        await rank.printed(/ready/);
        return advice('h', ranks, [rank.pid]) !== undefined;
      };
      const { cores, cpus } = describeMachine();
      expect(await isWarned(2, binary)).toBe(true);
      expect(await isWarned(1, binary)).toBe(false);
      expect(await isWarned(2, 'env', `OMP_NUM_THREADS=${cores}`, binary)).toBe(false);
      expect(await isWarned(2, 'taskset', '-c', `${cpus[0]!.id}`, binary)).toBe(false);
      expect(
        await isWarned(2, process.execPath, '-e', 'console.log("ready"); setInterval(() => {}, 1e3)'),
      ).toBe(false);
    });
  },
);
