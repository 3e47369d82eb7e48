// From a program's name to what is really executed.

import { accessSync, constants, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Exit, STATUS } from '../../lib/jobs/events.ts';

const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin';

export class Unstartable extends Error {
  readonly exit: Exit;

  constructor(status: number, detail: string) {
    super(detail);
    this.exit = { kind: 'unstartable', status, detail };
  }
}

function inspect(path: string): 'executable' | 'forbidden' | 'directory' | 'missing' {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found) return 'missing';
    if (found.isDirectory()) return 'directory';
  } catch {
    return 'missing';
  }
  try {
    accessSync(path, constants.X_OK);
    return 'executable';
  } catch {
    return 'forbidden';
  }
}

/** Looks on the PATH and then in the rank's directory, as prterun does. Throws `Unstartable`. */
export function findProgram(name: string, directory: string, path = SYSTEM_PATH): string {
  const searched = !name.includes('/');
  let obstacle: string | undefined;
  for (const folder of searched ? [...path.split(':'), ''] : ['']) {
    const candidate = resolve(directory, folder, name);
    const found = inspect(candidate);
    if (found === 'executable') return candidate;
    if (found === 'forbidden') obstacle ??= `${candidate} is not executable`;
    if (found === 'directory' && !searched) obstacle = `${candidate} is a directory`;
  }
  if (obstacle) throw new Unstartable(STATUS.notExecutable, obstacle);
  const detail = searched
    ? `${name} was not found on PATH (${path}) or in ${directory}`
    : `${resolve(directory, name)} was not found`;
  throw new Unstartable(STATUS.notFound, detail);
}

/** A system tool that runs a command in its own place, such as `taskset`. */
export function findTool(name: string): string | undefined {
  const folders = `${process.env.PATH ?? ''}:${SYSTEM_PATH}`
    .split(':')
    .filter((folder) => folder.startsWith('/'));
  return folders.map((folder) => resolve(folder, name)).find((path) => inspect(path) === 'executable');
}

/** What an error of `spawn` means for the job. */
export function startFailure(error: unknown, program: string): Exit {
  if (error instanceof Unstartable) return error.exit;
  const { code, message } = error as NodeJS.ErrnoException;
  const failure = (status: number, detail: string): Exit => ({ kind: 'unstartable', status, detail });
  switch (code) {
    case 'ENOENT':
      return failure(STATUS.notFound, `the interpreter that ${program} names was not found`);
    case 'E2BIG':
      return failure(STATUS.notExecutable, `the arguments and environment of ${program} are too long`);
    case 'EACCES':
    case 'ENOEXEC':
    case 'ETXTBSY':
      return failure(STATUS.notExecutable, `${program} cannot be executed (${code})`);
    case 'EMFILE':
    case 'ENFILE':
      return failure(STATUS.notStarted, 'the daemon has too many open files; raise `ulimit -n` there');
    case 'EAGAIN':
      return failure(STATUS.notStarted, 'the host has too many processes; raise `ulimit -u` there');
    default:
      return failure(STATUS.notStarted, message);
  }
}
