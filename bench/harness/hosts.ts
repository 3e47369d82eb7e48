import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { findProgram, inPackage, RADIXRUN, run, signalProcess } from './commands.ts';
import { expectThat, Hang, type Trial, upTo } from './comparison.ts';

const TESTNET = inPackage('test/testnet');

export function hostNames(count: number, first = 1): string[] {
  return upTo(count).map((at) => `node${first + at}`);
}

export async function testnet(...args: string[]): Promise<string> {
  return (await run([TESTNET, ...args], { limitMs: 120_000 })).stdout;
}

/** Makes ssh hosts, and runs this program again on their head host, so that no trial pays for entering that host. */
export function rerunAmongHosts(count: number, extraArgs: readonly string[]): number {
  const env = { ...process.env, TESTNET_PREFIX: `bench${process.pid}` };
  const verb = (...args: string[]): number => spawnSync(TESTNET, args, { env, stdio: 'inherit' }).status ?? 1;
  // A signal also reaches the run on the head host, and ends it. This process stays to remove the hosts.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
  try {
    return verb('up', String(count)) || verb('run', process.execPath, ...process.argv.slice(1), ...extraArgs);
  } finally {
    verb('down');
  }
}

export async function pidsOn(host: string): Promise<number[]> {
  return (await testnet('pids', host)).split('\n').filter(Boolean).map(Number);
}

export async function clearHosts(hosts: readonly string[]): Promise<void> {
  for (const host of hosts) for (const pid of await pidsOn(host)) signalProcess(pid, 'SIGKILL');
}

export type LauncherName = 'radixrun' | 'prterun' | 'mpiexec' | 'pdsh';

/** The command that runs one rank on each host. Undefined if the launcher is not installed. */
export function launchCommand(
  name: LauncherName,
  hosts: readonly string[],
  options: readonly string[] = [],
): string[] | undefined {
  const list = hosts.join(',');
  const [program, ...args] = {
    radixrun: [RADIXRUN, '--host', list],
    prterun: [findProgram('prterun'), '--allow-run-as-root', '--bind-to', 'none', '--host', list],
    mpiexec: [findProgram('mpiexec.mpich'), '-launcher', 'ssh', '-hosts', list, '-n', String(hosts.length)],
    pdsh: [findProgram('pdsh'), '-R', 'ssh', '-S', '-f', String(hosts.length), '-w', list],
  }[name];
  return program === undefined ? undefined : [program, ...(args as string[]), ...options];
}

/** A trial of a launcher. What a hung one leaves on the hosts is ended, so that it does not slow the next. */
export function launchTrial(
  command: string[] | undefined,
  hosts: readonly string[],
  trial: (command: string[]) => Promise<number>,
): Trial | undefined {
  if (!command) return undefined;
  return () =>
    trial(command).catch(async (error: unknown) => {
      if (error instanceof Hang) await clearHosts(hosts);
      throw error;
    });
}

/** The pid of whichever launcher's daemon runs on a host. */
export async function daemonOn(host: string): Promise<number> {
  const isDaemon = (pid: number): boolean => {
    const path = `/proc/${pid}/comm`;
    return existsSync(path) && /^(radixd|prted|hydra_pmi_proxy)$/m.test(readFileSync(path, 'utf8'));
  };
  const pid = (await pidsOn(host)).find(isDaemon);
  expectThat(pid, `${host} has no daemon`);
  return pid;
}
