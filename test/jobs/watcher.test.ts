import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Watcher } from '../../daemon/jobs/watcher.ts';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { scratchDir } from '../support/files.ts';
import { describeWith, program } from '../support/needs.ts';
import { isAlive, start } from '../support/processes.ts';

const sleeper = (env = {}) => start(['sleep', '600'], { detached: true, env });

// The first is Debian's /bin/sh, and the second is that of Red Hat and macOS.
for (const shell of ['dash', 'bash']) {
  describeWith([program(shell, shell)], `a watcher in ${shell}`, () => {
    function watch() {
      const directory = scratchDir();
      const watcher = new Watcher(directory, SILENT_LOG, shell);
      onTestFinished(() => watcher.close());
      return { watcher, directory };
    }

    test('kills the groups that it was left with, and removes the directory', async () => {
      const { watcher, directory } = watch();
      const ranks = [sleeper(), sleeper(), sleeper()];
      for (const { pid } of ranks) watcher.add(pid);
      watcher.remove(ranks[1]!.pid);
      await watcher.close();
      await Promise.all([ranks[0]!.finished, ranks[2]!.finished]);
      expect([isAlive(ranks[1]!.pid), existsSync(directory)]).toEqual([true, false]);
    });

    test('kills them each time that a lease lapses', async () => {
      const { watcher } = watch();
      for (const rank of [sleeper(), sleeper()]) {
        watcher.lease(600_000);
        watcher.add(rank.pid);
        watcher.lease(10);
        expect((await rank.finished).signal).toBe('SIGKILL');
      }
    });

    test.runIf(process.platform === 'linux')(
      'finds a rank whose pid the daemon could no longer tell',
      async () => {
        const { watcher, directory } = watch();
        watcher.starting(`MARK=${directory}`);
        const [rank, other] = [sleeper({ MARK: directory }), sleeper({ MARK: `${directory}2` })];
        await watcher.close();
        expect([(await rank.finished).signal, isAlive(other.pid)]).toEqual(['SIGKILL', true]);
      },
    );
  });
}
