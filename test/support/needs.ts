import { accessSync, constants, existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, test } from 'vitest';

/** Gives the reason why a suite cannot run on this machine, or undefined if it can. */
export type Need = () => string | undefined;

export const OPENMPI5_PREFIX = process.env.OPENMPI5_PREFIX ?? '/opt/openmpi5';

/** It holds PMIx 6 as well. */
export const MPICH5_PREFIX = process.env.MPICH5_PREFIX ?? '/opt/mpich5';

export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin'];
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

function isExecutable(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function program(name: string, debianPackage: string): Need {
  return () => (findProgram(name) ? undefined : `${name} (Debian package ${debianPackage})`);
}

export function file(path: string, debianPackage: string): Need {
  return () => (existsSync(path) ? undefined : `${path} (Debian package ${debianPackage})`);
}

function allOf(...parts: Need[]): Need {
  return () => parts.flatMap((need) => need() ?? []).join(', ') || undefined;
}

const root: Need = () => (process.getuid?.() === 0 ? undefined : 'root');

export const needs = {
  root,
  linux: () => (process.platform === 'linux' ? undefined : 'Linux'),
  /** All that `useTestnet` needs. */
  sshd: allOf(
    root,
    program('sshd', 'openssh-server'),
    program('ssh', 'openssh-client'),
    program('ip', 'iproute2'),
    program('nft', 'nftables'),
  ),
  slurm: allOf(
    program('slurmctld', 'slurmctld'),
    program('slurmd', 'slurmd'),
    program('srun', 'slurm-client'),
  ),
  gridEngine: allOf(
    program('sge_qmaster', 'gridengine-master'),
    program('sge_execd', 'gridengine-exec'),
    program('qsub', 'gridengine-client'),
  ),
  mpich: program('mpicc.mpich', 'libmpich-dev'),
  openmpi4: program('mpicc.openmpi', 'libopenmpi-dev'),
  openmpi5: () =>
    isExecutable(join(OPENMPI5_PREFIX, 'bin/mpicc'))
      ? undefined
      : 'Open MPI 5 (set OPENMPI5_PREFIX to where it is installed)',
  mpich5: () =>
    isExecutable(join(MPICH5_PREFIX, 'bin/mpicc'))
      ? undefined
      : 'MPICH 5 and PMIx 6 (set MPICH5_PREFIX to where they are installed)',
  chromium: program('chromium', 'chromium'),
} satisfies Record<string, Need>;

/** `describe` for a suite that not every machine can run. It says why it is skipped; in CI a skip fails. */
export function describeWith(needed: Need[], name: string, body: () => void) {
  const missing = allOf(...needed)();
  if (missing === undefined) return describe(name, body);
  return test(name, ({ skip }) => {
    if (process.env.CI === 'true') throw new Error(`CI may not skip this suite, which needs ${missing}`);
    process.stderr.write(`Skipped "${name}": it needs ${missing}\n`);
    skip(`needs ${missing}`);
  });
}
