// Reads the arguments of PMIx_Spawn.

import type { CalledProgram, SpawnCall } from '../spawn-order.ts';
import type { Reader } from './decode.ts';
import { type Info, readInfo, readInfos, readInt } from './values.ts';

/** By PMIx's name for it, the key that an MPI program gave. */
const INFO_KEYS = new Map([
  ['pmix.host', 'host'],
  ['pmix.wdir', 'wdir'],
  ['pmix.hostfile', 'hostfile'],
  ['pmix.addhost', 'add-host'],
  ['pmix.addhostfile', 'add-hostfile'],
  ['pmix.mapby', 'map_by'],
  ['pmix.rankby', 'rank_by'],
  ['pmix.bindto', 'bind_to'],
]);

export function readSpawnCall(reader: Reader): SpawnCall {
  const forAll = readInfos(reader);
  return { programs: reader.list(() => readProgram(reader, forAll)), values: [] };
}

function readProgram(reader: Reader, forAll: readonly Info[]): CalledProgram {
  const command = reader.string();
  const [, ...args] = reader.repeat(readInt(reader), () => reader.string());
  const variables = reader.repeat(reader.i32(), () => reader.string());
  const directory = reader.string();
  const count = readInt(reader);
  const infos = [...forAll, ...reader.repeat(reader.size(), () => readInfo(reader))];
  const info = new Map<string, string>();
  for (const { key, value } of infos) {
    const name = INFO_KEYS.get(key);
    if (typeof value !== 'string') continue;
    if (name) info.set(name, value);
    else if (key === 'pmix.envar.set') variables.push(value);
  }
  return { count, argv: [command, ...args], info, variables, directory };
}
