import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { PipePool } from '../../daemon/jobs/pipes.ts';
import { Stdio } from '../../daemon/jobs/stdio.ts';
import { scratchDir } from '../support/files.ts';
import { describeWith, needs } from '../support/needs.ts';

describeWith([needs.linux], 'the pipes of a rank', () => {
  test('give its first warning before its output, also when the daemon looks late', async () => {
    const pool = new PipePool();
    onTestFinished(() => pool.close());
    await pool.prepare(2, 2);
    const stdio = new Stdio(pool);
    const wrote = join(scratchDir(), 'wrote');
    const script = 'echo warning >&2; echo output; : >"$0"';
    stdio.spawned(spawn('sh', ['-c', script, wrote], { stdio: stdio.open({ stdin: false, merged: false }) }));
    while (!existsSync(wrote)); // The event loop must not turn meanwhile.

    const heard: string[] = [];
    const streams = [...stdio.outputs.values()];
    await Promise.all(
      streams.map((stream) =>
        once(
          stream.on('data', (bytes) => heard.push(`${bytes}`)),
          'end',
        ),
      ),
    );
    stdio.close();
    expect(heard).toEqual(['warning\n', 'output\n']);
  });
});
