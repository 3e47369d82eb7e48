// Finds out which user is at the other end of a TCP connection on loopback.

import { readFile } from 'node:fs/promises';
import { endianness } from 'node:os';

const LOOPBACK = endianness() === 'LE' ? '0100007F' : '7F000001';
const ESTABLISHED = '01';
/** The kernel can skip a row when the table changes between two reads of it. */
const READINGS = 3;

export interface Ports {
  readonly client: number;
  readonly server: number;
}

/** The user who holds the client's end of a connection on 127.0.0.1, from the text of /proc/net/tcp. */
export function userIn(table: string, { client, server }: Ports): number | undefined {
  const end = (port: number): string => `${LOOPBACK}:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const row = new RegExp(` ${end(client)} ${end(server)} ${ESTABLISHED} .*`).exec(table)?.[0];
  const [, , , , , , user, , inode] = row?.trim().split(/ +/) ?? [];
  // A socket that its process has closed has no inode, and is listed as root's.
  return inode === undefined || inode === '0' ? undefined : Number(user);
}

let current: Promise<unknown> = Promise.resolve();
let upcoming: Promise<string> | undefined;

/** A reading that begins after this call. One takes milliseconds, so ranks that connect together share it. */
function freshTable(): Promise<string> {
  upcoming ??= current.then(() => {
    const table = readFile('/proc/net/tcp', 'latin1');
    upcoming = undefined;
    current = table.catch(() => {});
    return table;
  });
  return upcoming;
}

/** Only Linux can tell. Elsewhere this is always true, and the job's secret namespace is the only proof. */
export async function isOwnUser(ports: Ports): Promise<boolean> {
  if (process.platform !== 'linux') return true;
  for (let reading = 0; reading < READINGS; reading++) {
    const user = userIn(await freshTable(), ports);
    if (user !== undefined) return user === process.geteuid?.();
  }
  return false;
}
