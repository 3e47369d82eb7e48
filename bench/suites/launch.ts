import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inPackage, run, scratch } from '../harness/commands.ts';
import { compare, expectThat, type Trial, upTo } from '../harness/comparison.ts';
import { hostNames, type LauncherName, launchCommand, launchTrial } from '../harness/hosts.ts';
import { compileForPrterun } from '../harness/mpi.ts';
import { type Suite, scaled } from './suite.ts';

const QUIET_MS_PER_HOST = 15;
const LAUNCH_TARGETS = [{ ours: 'radixrun', peer: 'prterun', factor: 1.5 }];
const MPI_TARGETS = [{ ours: 'radixrun', peer: 'prterun', factor: 1.15 }];

/** `hostname` costs as little as `true`, and its output shows that it ran on every host. */
export const PROGRAM = 'hostname';

/** The least that a daemon in Node does: it listens, makes one TLS connection, and starts a process. */
const LEAST_DAEMON = `const key = Buffer.alloc(32), shared = { ciphers: "TLS_AES_128_GCM_SHA256", ca: [] };
const server = tls.createServer({ ...shared, pskCallback: () => key }).listen(0, () => {
  const pskCallback = () => ({ psk: key, identity: "a" }), { port } = server.address();
  tls.connect({ ...shared, pskCallback, port, host: "127.0.0.1", checkServerIdentity() {} }, () =>
    child_process.spawn("${PROGRAM}").on("close", process.exit).stdout.pipe(process.stdout));
});`;

export function expectHosts(stdout: string, hosts: readonly string[]): void {
  const named = stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => line.replace(/^.*: /, ''));
  expectThat(String(named.sort()) === String(hosts.toSorted()), `not every host answered once: ${stdout}`);
}

export function coldLaunch(name: LauncherName, hosts: readonly string[]): Trial | undefined {
  return launchOf(launchCommand(name, hosts), hosts);
}

/** A copy of radixrun in the head host's own temporary folder, so that it must send each host the daemon. */
function unsharedRadixrun(): string {
  const folder = scratch();
  for (const path of ['package.json', 'dist/bin', 'dist/bundle'])
    cpSync(inPackage(path), join(folder, path), { recursive: true });
  return join(folder, 'dist/bin/radixrun.cjs');
}

function launchOf(launcher: string[] | undefined, hosts: readonly string[]): Trial | undefined {
  return launchTrial(launcher, hosts, async (command) => {
    const { ms, stdout } = await run([...command, PROGRAM], { limitMs: 5000 + 500 * hosts.length });
    expectHosts(stdout, hosts);
    // The daemons may still be ending, which must not count against the next contestant.
    await sleep(QUIET_MS_PER_HOST * hosts.length);
    return ms;
  });
}

function bySsh(script: string, hosts: readonly string[]): Trial {
  return async () => {
    const startMs = performance.now();
    const runs = await Promise.all(hosts.map((host) => run(['ssh', host, script])));
    expectHosts(runs.map(({ stdout }) => stdout).join(''), hosts);
    return performance.now() - startMs;
  };
}

export const launch: Suite = {
  hosts: 32,
  async *run(effort) {
    const unshared = unsharedRadixrun();
    for (const hosts of [8, 32].map((count) => hostNames(scaled(effort, count, 2)))) {
      yield await compare(
        {
          title: `Cold launch on ${hosts.length} hosts`,
          unit: 'ms',
          better: 'lower',
          targets: LAUNCH_TARGETS,
        },
        effort,
        {
          radixrun: coldLaunch('radixrun', hosts),
          'radixrun, sending its code': launchOf([unshared, '--host', hosts.join(',')], hosts),
          prterun: coldLaunch('prterun', hosts),
          mpiexec: coldLaunch('mpiexec', hosts),
          pdsh: coldLaunch('pdsh', hosts),
          'ssh and a bare Node': bySsh(`node -p 'os.hostname()'`, hosts),
          'ssh and a Node with TLS': bySsh(`node -e '${LEAST_DAEMON}'`, hosts),
        },
      );
    }
  },
};

export const mpi: Suite = {
  hosts: 8,
  async *run(effort) {
    const hosts = hostNames(scaled(effort, 8, 2));
    const hello = await compileForPrterun('bench/hello.c');
    const greetings = upTo(hosts.length).map((rank) => `${rank} of ${hosts.length}`);
    const trial = (name: LauncherName): Trial | undefined =>
      launchTrial(hello ? launchCommand(name, hosts) : undefined, hosts, async (command) => {
        const { ms, stdout } = await run([...command, hello as string]);
        expectThat(
          String(stdout.trim().split('\n').sort()) === String(greetings.toSorted()),
          `wrong greetings: ${stdout}`,
        );
        return ms;
      });
    const work = {
      title: `MPI hello on ${hosts.length} hosts`,
      unit: 'ms',
      better: 'lower',
      targets: MPI_TARGETS,
    } as const;
    yield await compare(work, effort, { radixrun: trial('radixrun'), prterun: trial('prterun') });
  },
};
