// `--output xml`: an element for each line, as prterun writes them.
import type { OutputChunk } from '../../lib/jobs/events.ts';

const ENTITIES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '\t': '&#009;',
  '\n': '&#010;',
  '\r': '&#013;',
};

/** XML has no way to write the other control characters, nor bytes that are not UTF-8. Each becomes U+FFFD. */
export function xmlLines({ bytes, rank, stream }: OutputChunk, time: string | undefined): Buffer {
  const open = `<${stream} rank="${rank}"${time === undefined ? '' : ` timestamp="${time}"`}>`;
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
  const elements = (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => {
    const escaped = line.replace(/[&<>\p{Cc}\ufffe\uffff]/gu, (character) => ENTITIES[character] ?? '\ufffd');
    return `${open}${escaped}</${stream}>\n`;
  });
  return Buffer.from(elements.join(''));
}
