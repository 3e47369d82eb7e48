import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Where this machine has a program: at the path given, or on PATH, or else in one of `fallbacks`. */
export function findInstalled(program: string, ...fallbacks: string[]): string | undefined {
  const path = (process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  const folders = program.includes('/') ? [''] : [...path, ...fallbacks];
  return folders.map((folder) => join(folder, program)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
