// PMI-1.1: each message is a line of `name=value` words. Text is read as Latin-1, which keeps every byte.

import { WireError } from '../../../lib/overlay/wire/codec.ts';
import type { Measure } from '../frames.ts';

const SPAWN = 'mcmd=spawn\n';
const SPAWN_END = '\nendcmd\n';

export type Words = ReadonlyMap<string, string>;

/** A spawn alone takes many lines, with one word on each. */
export const measureRequest: Measure = (bytes) => {
  const end = bytes.toString('latin1', 0, SPAWN.length) === SPAWN ? SPAWN_END : '\n';
  const at = bytes.indexOf(end);
  return at < 0 ? undefined : at + end.length;
};

export function parseRequest(request: Buffer): Words {
  const text = request.toString('latin1');
  const words = text.startsWith(SPAWN) ? ['cmd=spawn', ...text.split('\n')] : wordsOf(text.slice(0, -1));
  if (!/^cmd=\w+$/.test(words[0] ?? '')) {
    throw new WireError('descriptor 3 is for PMI, and what was written to it is no PMI request');
  }
  const found = new Map<string, string>();
  for (const word of words) {
    const at = word.indexOf('=');
    const name = word.slice(0, at);
    // The free text that ends an abort may look like more words.
    if (at > 0 && !found.has(name)) found.set(name, word.slice(at + 1));
  }
  return found;
}

/** A value comes last and may hold white space, so it takes the rest of the line. */
function wordsOf(line: string): string[] {
  const at = line.search(/[ \t]value=/);
  if (at < 0) return line.split(/[ \t]/);
  return [...wordsOf(line.slice(0, at)), line.slice(at + 1)];
}

export function formatReply(command: string, words: Record<string, string | number> = {}): Buffer {
  const rest = Object.entries(words).map(([name, value]) => ` ${name}=${value}`);
  return Buffer.from(`cmd=${command}${rest.join('')}\n`, 'latin1');
}
