// Reads the arguments of a spawn, in either version.

import { textOf } from '../../os-text.ts';
import type { CalledProgram, SpawnCall } from '../spawn-order.ts';
import { PmiRequest, type Word } from './wire.ts';

/** Version 1 sends a request for each program. */
export function firstSpawnCall(requests: readonly PmiRequest[]): SpawnCall {
  return {
    programs: requests.map((request) =>
      programOf(request.required('execname'), request.integer('nprocs'), numbered(request, 'arg'), [
        numbered(request, 'info_key_'),
        numbered(request, 'info_val_'),
      ]),
    ),
    values: requests.flatMap((request) =>
      zip(numbered(request, 'preput_key_'), numbered(request, 'preput_val_')),
    ),
  };
}

export function secondSpawnCall(request: PmiRequest): SpawnCall {
  const parts: Word[][] = [];
  for (const word of request.words) {
    if (word[0] === 'subcmd') parts.push([]);
    parts.at(-1)?.push(word);
  }
  return {
    programs: parts
      .map((words) => new PmiRequest(2, words))
      .map((part) =>
        programOf(part.required('subcmd'), part.integer('maxprocs'), numbered(part, 'argv'), [
          numbered(part, 'infokey'),
          numbered(part, 'infoval'),
        ]),
      ),
    values: zip(numbered(request, 'ppkey'), numbered(request, 'ppval')),
  };
}

function programOf(
  command: string,
  count: number | undefined,
  args: readonly string[],
  [keys, values]: readonly [string[], string[]],
): CalledProgram {
  const decode = (latin1: string): string => textOf(Buffer.from(latin1, 'latin1'));
  return {
    count: count ?? 0,
    argv: [command, ...args].map(decode),
    info: new Map(zip(keys, values.map(decode))),
  };
}

/** The values of the words whose names are this prefix and a number. Libraries send them in order. */
function numbered({ words }: PmiRequest, prefix: string): string[] {
  return words.flatMap(([name, value]) =>
    name.startsWith(prefix) && /^\d+$/.test(name.slice(prefix.length)) ? value : [],
  );
}

function zip(keys: readonly string[], values: readonly string[]): [string, string][] {
  return keys.map((key, index) => [key, values[index] ?? '']);
}
