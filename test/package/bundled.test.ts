// People bundle their services into one file. It has no package around it, as CommonJS it has no `import.meta`,
// and as an ES module no `require`.
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import { run } from '../support/processes.ts';

const SERVICE = `
  import { Daemon } from 'radixrun';
  import { connect } from 'radixrun/client';
  import { simulate } from 'radixrun/sim';

  async function main() {
    const root = await Daemon.start({ listen: '127.0.0.1:0' });
    const peer = await Daemon.join({ listen: '127.0.0.1:0', secret: root.secret, contacts: [root.address] });
    console.log(peer.view.members);
    await Promise.all([root.close(), peer.close()]);
    await simulate({ seed: 1 }, async (sim) => console.log((await sim.overlay(3)).length));
    console.log(await connect().catch(({ name }) => name));
  }
  main();
`;

test.for([
  ['cjs', 'service.cjs'],
  ['esm', 'service.mjs'],
] as const)('a service that is bundled as %s runs', async ([format, name]) => {
  const outfile = join(scratchDir(), name);
  const stdin = { contents: SERVICE, resolveDir: inRepository('.') };
  await build({ stdin, outfile, format, bundle: true, platform: 'node', logLevel: 'error' });
  const { status, stdout, stderr } = await run([process.execPath, outfile]);
  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: '[ 0, 1 ]\n3\nOverlayError\n' });
});
