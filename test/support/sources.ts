import { readdirSync, readFileSync } from 'node:fs';
import { inRepository } from './files.ts';

/** The files below a folder that end like this, as paths from the project's root. */
export function filesIn(folder: string, ending: string) {
  return readdirSync(inRepository(folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);
}

export function readProjectFile(path: string) {
  return readFileSync(inRepository(path), 'utf8');
}
