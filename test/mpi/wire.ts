// The requests of a PMIx client.
import { endianness } from 'node:os';
import { field, header, int32, join, u8 } from '../../daemon/mpi/pmix/encode.ts';

export function pmixHello(namespace: string, rank: number) {
  const credential = join(Buffer.from('native\0'), int32(8), Buffer.alloc(8));
  const body = join(
    credential,
    u8(0),
    Buffer.from(`${namespace}\0`),
    int32(rank),
    Buffer.from('5.0.8\0v3\0\x01hash\0'),
  );
  const head = Buffer.alloc(16).fill(0xff, 0, 8);
  head[`writeUInt32${endianness()}`](body.length, 8);
  return join(head, body);
}

export function pmixRequest(tag: number, command: number, ...fields: Uint8Array[]) {
  const body = join(field(u8(command)), ...fields);
  return join(header(tag, body.length), body);
}
