import { expect, test } from 'vitest';
import { DaemonProcess, SECRET } from '../support/daemon-processes.ts';
import { join, recordingLogger } from '../support/daemons.ts';

test.for([
  ['closes', (root) => root.call(({ daemon }) => daemon.close()), 0],
  ['is killed', (root) => root.running.kill(), 1],
] as const)('a root that %s is lost, but only a death is logged as an error', async ([, end, errors]) => {
  const root = await new DaemonProcess().open({ survivors: 'root' });
  const logger = recordingLogger();
  const member = await join({ secret: SECRET, address: root.address }, { logger });
  await end(root);
  expect(await member.closed).toMatchObject({ reason: 'root-lost', error: { code: 'ROOT_LOST' } });
  expect(logger.lines.filter((line) => /^error .*ROOT_LOST/.test(line))).toHaveLength(errors);
});
