// PMI's messages, which are `name=value` words. In version 1 they fill a line. In version 2 each ends in a semicolon,
// and six characters in front give the length. Text is read as Latin-1, which keeps every byte.

import { WireError } from '../../../lib/overlay/wire/codec.ts';
import type { Measure } from '../frames.ts';

const SPAWN = 'mcmd=spawn\n';
const SPAWN_END = '\nendcmd\n';
const LENGTH_BYTES = 6;
/** A line of a spawn that begins otherwise continues a value that holds a newline. */
const SPAWN_WORD =
  /\n(?=(?:nprocs|execname|totspawns|spawnssofar|argcnt|arg\d+|(?:preput|info)_(?:num|key_\d+|val_\d+))=)/;
/** These come last and may hold spaces, so each takes the rest of the line. */
const FREE_TEXT = [/[ \t]value=/, /[ \t]port=/, /[ \t]service=/];

export type Version = 1 | 2;
export type Word = readonly [name: string, value: string];
export type Fields = Record<string, string | number | undefined>;

export class PmiRequest {
  readonly version: Version;
  /** In order. A spawn of version 2 repeats their names. */
  readonly words: readonly Word[];
  readonly #first = new Map<string, string>();

  constructor(version: Version, words: readonly Word[]) {
    this.version = version;
    this.words = words;
    // The free text that ends an abort may look like more words.
    for (const [name, value] of words) if (!this.#first.has(name)) this.#first.set(name, value);
  }

  get command(): string {
    return this.get('cmd') ?? '';
  }

  get(name: string): string | undefined {
    return this.#first.get(name);
  }

  /** Throws `WireError`. */
  required(name: string): string {
    const value = this.get(name);
    if (value === undefined) throw new WireError(`a ${this.command} has no ${name}`);
    return value;
  }

  integer(name: string): number | undefined {
    const text = this.get(name) ?? '';
    return /^-?\d{1,10}$/.test(text) ? Number(text) : undefined;
  }
}

function lengthIn(bytes: Buffer): number | undefined {
  const head = bytes.toString('latin1', 0, LENGTH_BYTES);
  return head.length === LENGTH_BYTES && /^ *\d+ *$/.test(head) ? Number(head) : undefined;
}

/** A spawn of version 1 alone takes many lines, with one word on each. */
export const measureRequest: Measure = (bytes) => {
  const length = lengthIn(bytes);
  if (length !== undefined) return LENGTH_BYTES + length;
  const end = bytes.toString('latin1', 0, SPAWN.length) === SPAWN ? SPAWN_END : '\n';
  const at = bytes.indexOf(end);
  return at < 0 ? undefined : at + end.length;
};

export function parseRequest(frame: Buffer): PmiRequest {
  const text = frame.toString('latin1');
  const version = lengthIn(frame) === undefined ? 1 : 2;
  const words = version === 2 ? secondWords(text.slice(LENGTH_BYTES)) : firstWords(text);
  if (!/^cmd=[\w-]{1,64}$/.test(words[0] ?? '')) {
    throw new WireError('descriptor 3 is for PMI, and what was written to it is no PMI request');
  }
  return new PmiRequest(
    version,
    words.flatMap((word) => {
      const at = word.indexOf('=');
      return at > 0 ? [[word.slice(0, at), word.slice(at + 1)] as const] : [];
    }),
  );
}

function firstWords(text: string): string[] {
  if (text.startsWith(SPAWN)) return text.slice(1, -SPAWN_END.length).split(SPAWN_WORD);
  let line = text.slice(0, -1);
  const last: string[] = [];
  for (const start of FREE_TEXT) {
    const at = line.search(start);
    if (at < 0) continue;
    last.unshift(line.slice(at + 1));
    line = line.slice(0, at);
  }
  return [...line.split(/[ \t]/), ...last];
}

/** A semicolon in a value is written twice. */
function secondWords(text: string): string[] {
  const words = [''];
  for (const part of text.split(/(;;?)/)) {
    if (part === ';') words.push('');
    else words[words.length - 1] += part === ';;' ? ';' : part;
  }
  return words;
}

export function formatReply(version: Version, command: string, fields: Fields = {}): Buffer {
  const words = Object.entries({ cmd: command, ...fields }).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${value}`,
  );
  if (version === 1) return Buffer.from(`${words.join(' ')}\n`, 'latin1');
  const body = words.map((word) => `${word.replaceAll(';', ';;')};`).join('');
  return Buffer.from(String(body.length).padEnd(LENGTH_BYTES) + body, 'latin1');
}
