// Node throws where the system will not tell the machine's addresses or the user's home.

import { expect, test, vi } from 'vitest';
import { Daemon } from '../../daemon/index.ts';
import { homeDirectory } from '../../daemon/jobs/directories.ts';
import { isThisMachine } from '../../launcher/hosts/this-machine.ts';

vi.mock('node:os', async (original) => {
  const refuse = () => {
    throw new Error('refused by the sandbox');
  };
  return { ...(await original()), networkInterfaces: refuse, homedir: refuse };
});

test('a daemon that cannot list its addresses starts on loopback', async () => {
  const daemon = await Daemon.start({ listen: '*:0' });
  expect(daemon.address).toMatch(/^127\.0\.0\.1:\d+$/);
  await daemon.close();
});

test("an address that cannot be shown to be this machine's is another's", () => {
  expect(isThisMachine({ name: '192.0.2.1' })).toBe(false);
});

test('a user without a home has the root directory', () => {
  vi.stubEnv('HOME', undefined);
  expect(homeDirectory()).toBe('/');
});
