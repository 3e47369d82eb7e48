import { expect, test } from 'vitest';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '../support/files.ts';
import { machinesWith, WITH_PERL } from './real-machine.ts';

test("a rank's first warning comes before its output, also when the daemon looks late", async () => {
  const wrote = join(scratchDir(), 'wrote');
  const { runner, launch } = machinesWith(WITH_PERL).open([
    'sh',
    '-c',
    'echo warning >&2; echo output; : >"$0"',
    wrote,
  ]);
  const heard: string[] = [];
  await new Promise<void>((closed) =>
    runner.start(launch, {
      started() {
        while (!existsSync(wrote)); // The event loop must not turn meanwhile.
      },
      output: (_, bytes) => heard.push(Buffer.from(bytes).toString()),
      exited() {},
      closed,
    }),
  );
  expect(heard).toEqual(['warning\n', 'output\n']);
});
