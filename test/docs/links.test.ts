import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { anchorsOf, PAGES, proseOf } from './markdown.ts';

function resolves(page: string, link: string) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(inRepository(target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test.each(PAGES)('the relative links of %s resolve', (page) => {
  const links = proseOf(page)
    .replace(/`[^`\n]*`/g, '')
    .match(/(?<=\]\()(?!\w+:)[^)\s]+/g);
  expect(links?.filter((link) => !resolves(page, link)) ?? []).toEqual([]);
});

test('a missing page or heading is noticed', () => {
  const links = ['ssh.md#logging-in', '../LICENSE', 'hosts.md#telnet', 'nowhere.md', '#nowhere'];
  expect(links.filter((link) => resolves('docs/library.md', link))).toEqual(links.slice(0, 2));
});
