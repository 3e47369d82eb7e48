import { expect, test } from 'vitest';
import { filesIn, readProjectFile } from '../support/sources.ts';

test('the messages that the page quotes are in the source', () => {
  const files = ['lib', 'daemon', 'launcher'].flatMap((layer) => filesIn(layer, '.ts'));
  const source = files.map(readProjectFile).join('\n');
  const firstCells = readProjectFile('docs/troubleshooting.md').match(/^\| `[^|]*/gm)!;
  const pieces = firstCells.flatMap((cell) =>
    [...cell.matchAll(/`(.*?)`/g)].flatMap(([, text]) => text!.split('…')),
  );
  expect(pieces.filter((piece) => !source.includes(piece.trim()))).toEqual([]);
});
