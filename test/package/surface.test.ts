import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { namesInModules } from '../../scripts/surface/names.ts';
import { folderOf, RELEASES } from '../released/releases.ts';
import { inRepository } from '../support/files.ts';
import { folderWith, sortedLines } from '../support/launcher.ts';
import { mustRun } from '../support/processes.ts';
import { readProjectFile } from '../support/sources.ts';

const surface = (...args: string[]) =>
  mustRun([process.execPath, inRepository('dist/scripts/surface/main.js'), ...args]);

test('the public surface is the one on record', async () => {
  const advice = 'If this change is meant, and breaks no user, record it with: npm run surface';
  expect(await surface(), advice).toBe(readProjectFile('test/package/surface.txt'));
});

test.each(RELEASES)('every name of $version is still there', async ({ version }) => {
  const present = new Set(sortedLines(await surface('--names')));
  const released = sortedLines(readFileSync(join(folderOf(version), 'names.txt'), 'utf8'));
  const advice = 'Users may rely on these. scripts/surface/names.ts says how to read them';
  expect(
    released.filter((name) => !present.has(name)),
    advice,
  ).toEqual([]);
});

describe('the comparison by name', () => {
  const BEFORE = `
    import { EventEmitter } from 'node:events';
    interface Options { radix?: number; strategy?: 'ack' | 'ring' }
    export type Line = { type: 'up'; host: string } | { type: 'down'; host: string; cause: string };
    export declare class Peer extends EventEmitter<{ view: [{ epoch: number }]; loss: [] }> {
      static start(options: Options): Promise<Peer>;
      stats(): Promise<{ links: number }[]>;
      close(): void;
    }
    export declare function connect(): void;
    export {};`;

  function namesIn(source: string) {
    const file = join(folderWith({ 'index.d.ts': source }), 'index.d.ts');
    return namesInModules(inRepository('.'), [{ label: 'x', file, values: ['Peer', 'connect'] }]);
  }

  function namesLostBy(edits: Record<string, string>) {
    const after = namesIn(Object.entries(edits).reduce((text, [from, to]) => text.replace(from, to), BEFORE));
    return namesIn(BEFORE).filter((name) => !after.includes(name));
  }

  test('finds each kind of removal', () => {
    const edits = {
      'radix?: number;': '',
      " | 'ring'": '',
      'host: string; cause': 'cause',
      'loss: []': '',
      'epoch: number': '',
      'links: number': '',
      'close(): void;': '',
      'function connect': 'function attach',
    };
    expect(namesLostBy(edits).sort()).toEqual([
      'x Peer.start(0).radix',
      "x Peer.start(0).strategy='ring'",
      'x connect',
      'x type Line{down}.host',
      'x type Peer.close',
      'x type Peer.stats().links',
      'x type Peer@loss',
      'x type Peer@view(0).epoch',
    ]);
  });

  test('lets a type grow, and a type without an export be renamed', () => {
    const edits = {
      'interface Options { radix?: number': "interface Settings { size?: number; radix?: number | 'auto'",
      "'ack' | 'ring'": "'ack' | 'ring' | { name: string }",
      'options: Options': 'settings?: Readonly<Settings> | string, signal?: AbortSignal',
      'type Line =': "type Line = { type: 'paused' } |",
    };
    expect(namesLostBy(edits)).toEqual([]);
  });
});
