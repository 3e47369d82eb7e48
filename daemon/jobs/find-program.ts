// Finds the file that a program's name stands for.

import { accessSync, closeSync, constants, openSync, readSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { STATUS } from '../../lib/jobs/events.ts';
import { bytesOf, textOf } from '../os-text.ts';
import { Unstartable } from './exits.ts';

const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin';

/** As much as Linux reads of it. */
const FIRST_LINE_BYTES = 256;

function inspect(path: string): 'executable' | 'forbidden' | 'directory' | 'missing' {
  try {
    const found = statSync(bytesOf(path), { throwIfNoEntry: false });
    if (!found) return 'missing';
    if (found.isDirectory()) return 'directory';
  } catch {
    return 'missing';
  }
  try {
    accessSync(bytesOf(path), constants.X_OK);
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

/** Empty if the file cannot be read. */
export function firstLineOf(script: string): string {
  const head = Buffer.alloc(FIRST_LINE_BYTES);
  try {
    const file = openSync(bytesOf(script), constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      readSync(file, head);
    } finally {
      closeSync(file);
    }
  } catch {
    return '';
  }
  return textOf(head).split(/[\n\0]/, 1)[0] ?? '';
}

/** The interpreter that a script's first line names, if that does not exist. */
export function missingInterpreter(script: string, directory: string): string | undefined {
  const interpreter = /^#![ \t]*([^ \t]+)/.exec(firstLineOf(script))?.[1];
  return interpreter && inspect(resolve(directory, interpreter)) === 'missing' ? interpreter : undefined;
}

/** A system tool that runs a command in its own place, such as `taskset`. */
export function findTool(name: string): string | undefined {
  const folders = `${process.env.PATH ?? ''}:${SYSTEM_PATH}`
    .split(':')
    .filter((folder) => folder.startsWith('/'));
  return folders.map((folder) => resolve(folder, name)).find((path) => inspect(path) === 'executable');
}
