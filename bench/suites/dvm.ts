import { once } from 'node:events';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { launch } from '../../launcher/index.ts';
import { findProgram, RADIXCTL, RADIXRUN, run, scratch, start, stop } from '../harness/commands.ts';
import { compare, elapsedMs, expectThat, type Trial } from '../harness/comparison.ts';
import { clearHosts, hostNames } from '../harness/hosts.ts';
import { expectHosts, PROGRAM } from './launch.ts';
import { type Suite, scaled } from './suite.ts';

const TARGETS = [
  { ours: 'radixrun --dvm', peer: 'prun', factor: 1.25 },
  { ours: 'launch()', peer: 'prun', factor: 0.4 },
];

function commandTrial(argv: readonly string[], hosts: readonly string[]): Trial {
  return async () => {
    const { ms, stdout } = await run([...argv, '-n', String(hosts.length), PROGRAM], { limitMs: 5000 });
    expectHosts(stdout, hosts);
    return ms;
  };
}

function functionTrial(dvm: string, hosts: readonly string[]): Trial {
  return () =>
    elapsedMs(async () => {
      let text = '';
      const stdout = new Writable({
        write(chunk, _, done) {
          text += chunk;
          done();
        },
      });
      const { status } = await launch({ dvm, ranks: hosts.length, command: [PROGRAM], stdout }).result;
      expectThat(status === 0, `the status is ${status}`);
      expectHosts(text, hosts);
    });
}

/** The time to submit this many jobs to a DVM whose only slot is taken, so that all of them wait. */
export async function queueTimeMs(jobs: number): Promise<number> {
  const contact = join(scratch(), 'queue.json');
  const submit = async (command: string[]): Promise<void> => {
    const { status, message } = await launch({ dvm: contact, command, detach: true }).result;
    expectThat(status === 0, message);
  };
  await run([RADIXCTL, 'start', '--dvm', contact, '--local-hosts', '1:1']);
  try {
    await submit(['sleep', '3600']);
    let left = jobs;
    const client = async (): Promise<void> => {
      while (left-- > 0) await submit(['true']);
    };
    return await elapsedMs(() => Promise.all(Array.from({ length: 16 }, client)));
  } finally {
    await run([RADIXCTL, 'stop', '--dvm', contact]);
  }
}

export const dvm: Suite = {
  hosts: 8,
  async *run(effort) {
    const hosts = hostNames(scaled(effort, 8, 2));
    const folder = scratch();
    const [contact, uri] = [join(folder, 'dvm.json'), join(folder, 'prte.uri')];
    const [prte, prun] = [findProgram('prte'), findProgram('prun')];
    const peer = prte && start([prte, '--allow-run-as-root', '--host', hosts.join(','), '--report-uri', uri]);
    try {
      if (peer) await once(peer.stdout ?? peer, 'data', { signal: AbortSignal.timeout(20_000) });
      await run([RADIXCTL, 'start', '--dvm', contact, '--host', hosts.join(',')]);
      const title = `Launch on a DVM of ${hosts.length} hosts`;
      yield await compare(
        { title, unit: 'ms', better: 'lower', targets: TARGETS },
        { rounds: 3 * effort.rounds },
        {
          'radixrun --dvm': commandTrial([RADIXRUN, '--dvm', contact], hosts),
          'launch()': functionTrial(contact, hosts),
          prun:
            prun && peer
              ? commandTrial(
                  [prun, '--allow-run-as-root', '--dvm-uri', `file:${uri}`, '--bind-to', 'none'],
                  hosts,
                )
              : undefined,
        },
      );
      await run([RADIXCTL, 'stop', '--dvm', contact]);
    } finally {
      if (peer) stop(peer);
      await clearHosts(hosts);
    }
  },
};
