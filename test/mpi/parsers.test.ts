import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as client from '../../daemon/mpi/client/wire.ts';
import { FrameReader, type Measure } from '../../daemon/mpi/frames.ts';
import { Topology } from '../../daemon/mpi/locality.ts';
import { userIn } from '../../daemon/mpi/peer-user.ts';
import { processMapping } from '../../daemon/mpi/pmi/mapping.ts';
import { firstSpawnCall } from '../../daemon/mpi/pmi/spawn.ts';
import { PmiValues } from '../../daemon/mpi/pmi/values.ts';
import * as pmi from '../../daemon/mpi/pmi/wire.ts';
import * as decode from '../../daemon/mpi/pmix/decode.ts';
import * as encode from '../../daemon/mpi/pmix/encode.ts';
import { request } from '../../lib/jobs/mpi/client-protocol.ts';
import { MpiJob } from '../../lib/jobs/mpi/mpi-job.ts';
import { WireError } from '../../lib/overlay/wire/codec.ts';
import { pmixHello, pmixRequest } from './wire.ts';

const SEEDED = { seed: 1, numRuns: 200 };
const bytes = fc.uint8Array({ maxLength: 80 }).map((each) => Buffer.from(each));
const word = fc.stringMatching(/^[a-z_]{1,8}$/);

async function framesOf(stream: Buffer, cuts: number[], measure: Measure, maxBytes = 1000) {
  const ends = [...cuts.map((cut) => cut % (stream.length + 1)).sort((a, b) => a - b), stream.length];
  async function* chunks() {
    for (const [index, end] of ends.entries()) yield stream.subarray(ends[index - 1] ?? 0, end);
  }
  const reader = new FrameReader(Readable.from(chunks()));
  const frames: Buffer[] = [];
  for (let frame; (frame = await reader.next(measure, maxBytes)); ) frames.push(frame);
  return frames;
}

const pmiRequest = fc.oneof(
  word.map((command) => `cmd=${command} key=a=b\n`),
  word.map((program) => `mcmd=spawn\nexecname=${program}\nendcmd\n`),
);

test.each([
  ['PMI-1', pmi.measureRequest, pmiRequest.map((text) => Buffer.from(text))],
  [
    'PMI-2',
    pmi.measureRequest,
    bytes.map((value) => pmi.formatReply(2, 'kvs-put', { value: value.toString('latin1') })),
  ],
  ['PMIx', decode.measureRequest, bytes.map((body) => pmixRequest(7, 3, body))],
  [
    'client',
    client.measureFrame,
    bytes.map((value) => client.frameOf({ type: 'put', id: 1, key: 'k', value })),
  ],
])('%s frames come out whole, wherever the stream is cut', async (_, measure, frame) => {
  const check = async (frames: Buffer[], cuts: number[]) => {
    expect(await framesOf(Buffer.concat(frames), cuts, measure)).toEqual(frames);
  };
  await fc.assert(fc.asyncProperty(fc.array(frame), fc.array(fc.nat(), { maxLength: 40 }), check), SEEDED);
});

test('a frame past the limit is refused before it has arrived', async () => {
  await expect(framesOf(encode.header(1, 2 ** 30), [], decode.measureRequest)).rejects.toThrow(WireError);
  await expect(framesOf(Buffer.alloc(1001, 'x'), [], pmi.measureRequest)).rejects.toThrow(WireError);
});

test('a PMI-1 value keeps every byte but a newline', () => {
  const values = bytes.map((each) => each.toString('latin1').replace(/\n/g, ' '));
  const check = (value: string) => {
    const words = pmi.parseRequest(pmi.formatReply(1, 'put', { key: 'k', value }));
    expect(Object.fromEntries(words.words)).toEqual({ cmd: 'put', key: 'k', value });
  };
  fc.assert(fc.property(values, check), SEEDED);
});

test('a PMI-2 value keeps every byte', () => {
  const check = (key: string, value: string) => {
    const { words } = pmi.parseRequest(pmi.formatReply(2, 'kvs-put', { key, value }));
    expect(Object.fromEntries(words)).toEqual({ cmd: 'kvs-put', key, value });
  };
  const texts = fc.string({ unit: fc.constantFrom(';', '=', ' ', '\n', 'a', '\xff') });
  fc.assert(fc.property(texts, texts, check), SEEDED);
});

test('a spawn in PMI-1 keeps its arguments, whatever they hold', () => {
  const check = (args: string[]) => {
    const lines = [
      'mcmd=spawn',
      'nprocs=2',
      'execname=a b',
      ...args.map((arg, at) => `arg${at + 1}=${arg}`),
      'endcmd\n',
    ];
    const { programs } = firstSpawnCall([pmi.parseRequest(Buffer.from(lines.join('\n')))]);
    expect(programs).toMatchObject([{ count: 2, argv: ['a b', ...args] }]);
  };
  fc.assert(
    fc.property(fc.array(fc.string({ unit: fc.constantFrom('=', ' ', '\n', 'é', 'a') })), check),
    SEEDED,
  );
});

test('any white space may stand between PMI-1 words', () => {
  const words = pmi.parseRequest(Buffer.from('cmd=put \t key=k\tvalue=a key=b\n'));
  expect(Object.fromEntries(words.words)).toEqual({ cmd: 'put', key: 'k', value: 'a key=b' });
});

test('PMIx lists are read as they were written', () => {
  const procs = fc.array(
    fc.record({ namespace: word, rank: fc.nat(encode.WILDCARD) }, { noNullPrototype: true }),
  );
  const check = (written: encode.Proc[]) => {
    const reader = new decode.Reader(pmixRequest(5, 3, encode.list(written.map(encode.proc))));
    expect([reader.tag, reader.field().u8(), reader.list(() => reader.proc())]).toEqual([5, 3, written]);
    expect(reader.rest).toHaveLength(0);
  };
  fc.assert(fc.property(procs, check), SEEDED);
});

const readProcs = (frame: Buffer) => {
  const reader = new decode.Reader(frame);
  reader.field().u8();
  return reader.list(() => reader.proc());
};

test.each([
  ['a PMIx hello', pmixHello('job', 1), decode.parseHello],
  ['a PMIx fence', pmixRequest(1, 3, encode.list([encode.proc({ namespace: 'job', rank: 1 })])), readProcs],
  ['a PMI-1 request', Buffer.from('cmd=put key=a value=b\n'), pmi.parseRequest],
  [
    "a client's fence",
    client.frameOf({ type: 'fence', id: 1, name: 'f', members: [[0, 2]], data: null }),
    (frame: Buffer) => client.parseFrame(frame, request),
  ],
])('%s that is damaged or cut short is read or refused, and breaks nothing', (_, sound, parse) => {
  const places = fc.nat(sound.length - 1);
  let refused = 0;
  const check = (damage: [number, number][], length: number) => {
    const frame = Buffer.from(sound);
    for (const [at, byte] of damage) frame[at] = byte;
    try {
      parse(frame.subarray(0, length));
    } catch (error) {
      expect(error).toBeInstanceOf(WireError);
      refused++;
    }
  };
  const lengths = fc.oneof(fc.constant(sound.length), places);
  fc.assert(fc.property(fc.array(fc.tuple(places, fc.nat(255)), { maxLength: 3 }), lengths, check), SEEDED);
  expect(refused).toBeGreaterThan(0);
});

test('the process mapping, read as MPICH reads it, gives each rank its node', () => {
  const check = (nodes: number[]) => {
    const round = [...processMapping(nodes).matchAll(/\((\d+),(\d+),(\d+)\)/g)].flatMap(
      ([, first, count, each]) =>
        Array.from({ length: +count * +each }, (_, index) => +first + Math.floor(index / +each)),
    );
    expect(nodes.map((_, rank) => round[rank % round.length])).toEqual(nodes);
  };
  fc.assert(fc.property(fc.array(fc.nat(3), { minLength: 1, maxLength: 20 }), check), SEEDED);
});

test('the process mapping of a large regular job is short', () => {
  const ranks = Array.from({ length: 64_000 }, (_, rank) => rank);
  expect(processMapping(ranks.map((rank) => rank % 1000))).toBe('(vector,(0,1000,1))');
  expect(processMapping(ranks.map((rank) => Math.floor(rank / 64)))).toBe('(vector,(0,1000,64))');
});

test('PMI-1 serves no mapping of more than 673 characters, which is all that MPICH 4.0 reads', () => {
  const served = (size: number, version: 1 | 2) => {
    const ranks = Array.from({ length: size }, (_, rank) => ({
      host: `h${Math.floor(Math.sqrt(rank * rank * 0.3)) % 2}`,
    }));
    return new PmiValues(new MpiJob({ spec: { policy: {} } }, { ranks })).get('PMI_process_mapping', version);
  };
  const sizes = Array.from({ length: 400 }, (_, size) => size + 1).filter((size) => served(size, 2));
  const tooLong = sizes.filter((size) => served(size, 2)!.length > 673);
  expect(tooLong.length).toBeGreaterThan(0);
  expect(sizes.filter((size) => !served(size, 1))).toEqual(tooLong);
});

test("a rank's locality has what it is bound to, or else what it cannot leave", () => {
  const files = { '/proc/self/status': 'Cpus_allowed_list:\t0-3' };
  for (const cpu of [0, 1, 2, 3]) {
    const [at, pair] = [`/sys/devices/system/cpu/cpu${cpu}`, cpu < 2 ? '0-1' : '2-3'];
    files[`${at}/topology/physical_package_id`] = '0\n';
    files[`${at}/cache/index3/level`] = '3\n';
    files[`${at}/cache/index3/shared_cpu_list`] = pair;
  }
  const topology = new Topology((path) => files[path] ?? '');
  expect(topology.localityOf([3])).toBe('SK0:NM0:L32:CR3:HT3');
  expect(topology.localityOf([1, 2])).toBe('SK0:NM0:L30,2:CR1-2:HT1-2');
  expect(topology.localityOf([])).toBe('SK0:NM0');
});

test("a connection's user is that of the client's living end", () => {
  const row = (from: string, to: string, state: string, user: number, inode: number) =>
    `   3: 0100007F:${from} 0100007F:${to} ${state} 00000000:00000000 00:00000000 00000000 ${String(user).padStart(5)}        0 ${inode} 1 0 20\n`;
  const ports = { client: 0x0abc, server: 0x9c40 };
  const check = (user: number, other: number, inode: number) => {
    const decoys =
      row('9C40', '0ABC', '01', other, 5) +
      row('0ABC', '9C41', '01', other, 6) +
      row('0ABC', '9C40', '06', other, 7);
    expect(userIn(decoys, ports)).toBeUndefined();
    expect(userIn(decoys + row('0ABC', '9C40', '01', user, inode), ports)).toBe(
      inode === 0 ? undefined : user,
    );
  };
  fc.assert(fc.property(fc.nat(), fc.nat(), fc.nat(3), check), SEEDED);
});
