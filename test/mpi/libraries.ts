import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll } from 'vitest';
import { inRepository } from '../support/files.ts';
import { MPICH5_PREFIX, type Need, needs, OPENMPI5_PREFIX } from '../support/needs.ts';
import { mustRun } from '../support/processes.ts';

export interface Library {
  name: string;
  need: Need;
  compiler: string;
  linkerFlags?: string[];
  /** radixrun's options for it. Test hosts share their cores, and probing for fabrics that they lack takes seconds. */
  options: string;
}

const OPEN_MPI_OPTIONS = '--mca mpi_yield_when_idle 1 --mca pml ob1';

export const MPICH: Library = { name: 'MPICH', need: needs.mpich, compiler: 'mpicc.mpich', options: '' };

export const MPICH_5: Library = {
  name: 'MPICH 5',
  need: needs.mpich5,
  compiler: join(MPICH5_PREFIX, 'bin/mpicc'),
  linkerFlags: [`-Wl,-rpath,${MPICH5_PREFIX}/lib`],
  // Its other network module has no dynamic processes.
  options: '-x MPIR_CVAR_CH4_NETMOD=ofi -x FI_PROVIDER=tcp',
};

export const OPEN_MPI_4: Library = {
  name: 'Open MPI 4',
  need: needs.openmpi4,
  compiler: 'mpicc.openmpi',
  options: `${OPEN_MPI_OPTIONS} --mca btl self,vader,tcp`,
};

export const OPEN_MPI_5: Library = {
  name: 'Open MPI 5',
  need: needs.openmpi5,
  compiler: join(OPENMPI5_PREFIX, 'bin/mpicc'),
  options: `${OPEN_MPI_OPTIONS} --mca btl self,sm,tcp`,
};

export const LIBRARIES = [MPICH, OPEN_MPI_4, OPEN_MPI_5];

/** Gives the enclosing suite a function that compiles a file of this repository, once, and returns the program. */
export function useCompiler({ compiler, linkerFlags = [] }: Library) {
  const built = new Map<string, Promise<string>>();
  let folder: string | undefined;
  afterAll(() => folder && rmSync(folder, { recursive: true }));
  async function compile(source: string) {
    folder ??= mkdtempSync(join(tmpdir(), 'radixrun-test-'));
    const program = join(folder, basename(source, '.c'));
    await mustRun([compiler, inRepository(source), '-o', program, '-lm', ...linkerFlags], {
      env: { OMPI_CC: 'gcc', MPICH_CC: 'gcc' },
    });
    return program;
  }
  return (source: string) => {
    if (!built.has(source)) built.set(source, compile(source));
    return built.get(source)!;
  };
}
