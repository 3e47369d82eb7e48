import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { run, scratch } from '../harness/commands.ts';
import { compare, expectThat, type Trial } from '../harness/comparison.ts';
import { hostNames, type LauncherName, launchCommand, launchTrial } from '../harness/hosts.ts';
import { fewRounds, type Suite, scaled } from './suite.ts';

const LINE_BYTES = 100;
const NEWLINE = 10;
const TAGS: Record<string, string> = { '--tag-output': '[1,0]<stdout>: ', '-prepend-rank': '[0] ' };

/** Counts bytes, and the lines whose length shows that they were torn. All tags are of one length. */
class LineCheck {
  bytes = 0;
  torn = 0;
  readonly #lineBytes: number;
  #carried = 0;

  constructor(lineBytes: number) {
    this.#lineBytes = lineBytes;
  }

  take(chunk: Buffer): void {
    this.bytes += chunk.length;
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start);
      if (end < 0) return void (this.#carried += chunk.length - start);
      const length = this.#carried + end + 1 - start;
      if (length !== this.#lineBytes) this.torn++;

      this.#carried = 0;
      start = end + 1;
    }
  }
}

/** Measures MB a second. A torn line fails the trial, unless `tore` is given, which is then told their number. */
export function outputRate(
  name: LauncherName,
  options: readonly string[],
  megabytes: number,
  tore?: (lines: number) => void,
): Trial | undefined {
  const hosts = hostNames(8);
  const linesEach = Math.round((megabytes * 1e6) / LINE_BYTES / hosts.length);
  const script = `yes ${'x'.repeat(LINE_BYTES - 1)} | head -c ${linesEach * LINE_BYTES}`;
  const lineBytes = LINE_BYTES + (TAGS[options[0] ?? ''] ?? '').length;
  const wanted = linesEach * hosts.length * lineBytes;
  return launchTrial(launchCommand(name, hosts, options), hosts, async (command) => {
    // The output goes to a file in memory, because prterun drops what a pipe does not take at once.
    const file = await open(join(scratch('/dev/shm'), 'output'), 'w+');
    const check = new LineCheck(lineBytes);
    const { ms } = await run([...command, 'sh', '-c', script], {
      limitMs: 20_000 + 150 * megabytes,
      stdout: file.fd,
    })
      .then(async (ended) => {
        for await (const chunk of file.createReadStream({
          start: 0,
          autoClose: false,
          highWaterMark: 1 << 20,
        }))
          check.take(chunk);
        return ended;
      })
      .finally(() => file.truncate().then(() => file.close()));
    if (tore) tore(check.torn);
    else expectThat(check.torn === 0, `${check.torn} lines were torn`);
    // A launcher that tears a line tags both parts, so more bytes arrive than were expected.
    expectThat(
      tore ? check.bytes >= wanted : check.bytes === wanted,
      `${check.bytes} of ${wanted} bytes came`,
    );
    return (1000 * megabytes) / ms;
  });
}

export const output: Suite = {
  hosts: 8,
  async *run(effort) {
    const megabytes = scaled(effort, 512);
    const torn = { prterun: 0, mpiexec: 0 };
    const title = `${megabytes} MB of lines from 8 hosts`;
    yield await compare(
      { title, unit: 'MB/s', better: 'higher', targets: [{ ours: 'radixrun', peer: 'prterun', factor: 6 }] },
      fewRounds(effort),
      {
        radixrun: outputRate('radixrun', [], megabytes),
        prterun: outputRate('prterun', [], megabytes, (lines) => (torn.prterun += lines)),
      },
    );
    yield await compare(
      {
        title: `${title}, tagged`,
        unit: 'MB/s',
        better: 'higher',
        targets: [{ ours: 'radixrun', peer: 'mpiexec', factor: 1 }],
      },
      fewRounds(effort),
      {
        radixrun: outputRate('radixrun', ['--tag-output'], megabytes),
        mpiexec: outputRate('mpiexec', ['-prepend-rank'], megabytes, (lines) => (torn.mpiexec += lines)),
      },
    );
    yield {
      title: 'Torn lines of the peers, in all runs',
      header: Object.keys(torn),
      rows: [Object.values(torn)],
    };
  },
};
