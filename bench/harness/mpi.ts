import { basename, dirname, join } from 'node:path';
import { findProgram, inPackage, run, scratch } from './commands.ts';

/** Builds a C file of this package with the Open MPI that prterun belongs to. Undefined if there is none. */
export async function compileForPrterun(source: string): Promise<string | undefined> {
  const prterun = findProgram('prterun');
  if (!prterun) return undefined;
  // Test hosts have a temporary directory of their own.
  const program = join(scratch(inPackage('dist')), basename(source, '.c'));
  await run(['env', 'OMPI_CC=gcc', join(dirname(prterun), 'mpicc'), '-O2', '-o', program, inPackage(source)]);
  return program;
}
