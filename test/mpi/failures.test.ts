// What becomes of an MPI job when one of its ranks goes wrong.
import { expect, test } from 'vitest';
import { commandLine, sortedLines } from '../support/launcher.ts';
import { describeWith } from '../support/needs.ts';
import { run } from '../support/processes.ts';
import { LIBRARIES, OPEN_MPI_5, useCompiler } from './libraries.ts';

for (const library of LIBRARIES) {
  describeWith([library.need], library.name, () => {
    const compile = useCompiler(library);
    const launch = (options: string, ...program: string[]) =>
      run(
        commandLine(`--local-hosts 2 --mca btl_tcp_if_include lo ${library.options} ${options}`, ...program),
      );
    const fail = async (options: string, ...fault: string[]) =>
      launch(options, await compile('test/mpi/programs/faults.c'), ...fault);

    test('a script runs the allreduce example twice', async () => {
      const script = '"$0" && "$0"';
      const { status, stdout, stderr } = await launch(
        '',
        'sh',
        '-c',
        script,
        await compile('examples/mpi/allreduce.c'),
      );
      expect(status, stderr).toBe(0);
      const lines = [0, 1].flatMap((rank) => Array(2).fill(`rank ${rank} of 2: pi is 3.141592654`));
      expect(sortedLines(stdout)).toEqual(lines);
    });

    test('MPI_Abort ends the job with its code, whatever the policy', async () => {
      const { status, stderr } = await fail('--on-failure continue', 'abort', '42');
      expect(stderr).toContain('rank 1 on local2 aborted the job with status 42');
      expect(status).toBe(42);
    });

    test('an exit 0 without MPI_Finalize is a failure', async () => {
      const { status, stderr } = await fail('', 'no-finalize', '0');
      expect(stderr).toMatch(/rank 1 on local2 .* without calling MPI_Finalize/);
      expect(status).toBe(1);
    });

    test('a rank that exits 0 before MPI_Init does not hang the others', async () => {
      const { status, stderr } = await fail('', 'before-init', '0');
      expect(stderr).toContain('MPI cannot go on without rank 1');
      expect(status).toBe(1);
    });

    test('a killed rank ends the job even under continue', async () => {
      const { status, stderr } = await fail('--on-failure continue', 'killed');
      expect(status, stderr).toBe(137);
    });

    test('a rank that fails after MPI_Finalize leaves the others alone', async () => {
      const ended = await fail('--on-failure continue', 'after-finalize', '3');
      expect(ended).toMatchObject({ status: 3, stdout: 'rank 0 finished attempt 1\n' });
    });

    test('restart-all gives a whole new MPI job', async () => {
      const { status, stdout, stderr } = await fail('--on-failure restart-all --retries 1', 'killed');
      expect(status, stderr).toBe(0);
      expect(sortedLines(stdout)).toEqual(['rank 0 finished attempt 2', 'rank 1 finished attempt 2']);
    });

    test('restart is refused with the reason', async () => {
      const { status, stderr } = await fail('--on-failure restart --retries 1', 'none');
      expect(stderr).toMatch(/an MPI rank cannot restart alone.*use --on-failure restart-all/);
      expect(status).toBe(125);
    });

    test('--with-ft ulfm does not hang a job that cannot survive', async () => {
      const { status, stderr } = await fail(
        '--with-ft ulfm',
        ...(library === OPEN_MPI_5 ? ['before-init', '137'] : ['killed']),
      );
      expect(status, stderr).toBe(137);
    });

    if (library !== OPEN_MPI_5) return;
    test("under ULFM, a survivor's exit 0 stands even if it could not finalize", async () => {
      const { status, stderr } = await fail('--with-ft ulfm --success any', 'unfinished-survivor');
      expect(stderr).toContain('the job succeeded after 1 failure');
      expect(status).toBe(0);
    });
  });
}
