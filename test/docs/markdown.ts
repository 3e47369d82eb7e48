import { readdirSync } from 'node:fs';
import { inRepository } from '../support/files.ts';
import { filesIn, readProjectFile } from '../support/sources.ts';

const FENCED = /^```(.*)\n([^]*?)^```$/gm;

export const PAGES = [
  ...readdirSync(inRepository('.')).filter((name) => name.endsWith('.md')),
  ...filesIn('docs', '.md'),
];

/** The fenced blocks of a page. `info` is what follows the opening fence, such as `sh run`. */
export function blocksOf(page: string) {
  const text = readProjectFile(page);
  return [...text.matchAll(FENCED)].map(({ 1: info, 2: code, index }) => ({
    place: `${page}:${text.slice(0, index).split('\n').length}`,
    info: info!,
    code: code!,
  }));
}

export function proseOf(page: string) {
  return readProjectFile(page).replace(FENCED, '');
}

/** As GitHub makes them from the headings. */
export function anchorsOf(page: string) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}
