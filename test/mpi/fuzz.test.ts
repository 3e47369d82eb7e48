// Every request of the three protocols, damaged at random, against the real sessions. One may be answered or refused as
// malformed. But it must throw nothing else, and put nothing into a log that the other daemons could not read.
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { frameOf, parseFrame } from '../../daemon/mpi/client/wire.ts';
import { RankConnection } from '../../daemon/mpi/connection.ts';
import { WorldNames } from '../../daemon/mpi/names.ts';
import { PmiValues } from '../../daemon/mpi/pmi/values.ts';
import { answerFirst } from '../../daemon/mpi/pmi/version1.ts';
import { answerSecond } from '../../daemon/mpi/pmi/version2.ts';
import { formatReply, parseRequest } from '../../daemon/mpi/pmi/wire.ts';
import { PmixCommits } from '../../daemon/mpi/pmix/commits.ts';
import { Reader } from '../../daemon/mpi/pmix/decode.ts';
import {
  ANY_RANK,
  blob,
  field,
  HEADER_BYTES,
  info,
  int32,
  join,
  list,
  proc,
  size,
  string,
  u8,
  value,
  WILDCARD,
} from '../../daemon/mpi/pmix/encode.ts';
import { JobInfos } from '../../daemon/mpi/pmix/job-info.ts';
import { COMMAND } from '../../daemon/mpi/pmix/protocol.ts';
import { PmixSession } from '../../daemon/mpi/pmix/session.ts';
import { readInfos } from '../../daemon/mpi/pmix/values.ts';
import { OverlayError } from '../../lib/errors.ts';
import { request as clientRequest } from '../../lib/jobs/mpi/client-protocol.ts';
import { RankSession } from '../../lib/jobs/mpi/client-session.ts';
import { MpiJob } from '../../lib/jobs/mpi/mpi-job.ts';
import { MpiRank } from '../../lib/jobs/mpi/mpi-rank.ts';
import { dynamicRequestSchema, noteSchema } from '../../lib/jobs/wire/dynamic.ts';
import { packNotices, unpackNotices } from '../../lib/jobs/wire/world.ts';
import { WireError } from '../../lib/overlay/wire/codec.ts';
import { conforms } from '../../lib/validation.ts';
import { specOn } from '../jobs/specs.ts';
import { pmixRequest } from './wire.ts';

const names = new WorldNames(Buffer.from('secret'));
const [id, otherId] = [0, 1].map((spawn) => ({ job: 1, attempt: 1, spawn }));
const [namespace, other] = [id, otherId].map((world) => names.namespaceOf(world));

/** Rank 0 of two, whose logs only check what they are given. */
function newRank() {
  const unreadable: unknown[] = [];
  const view = {
    first: 0,
    ranks: [0, 1].map(() => ({ host: 'h', program: 0, cpus: [] })),
    hasEnded: () => false,
  };
  const check =
    (schema) =>
    (...given) =>
      conforms(schema, given.at(-1)) || unreadable.push(given);
  const world = {
    ...view,
    id,
    origin: null,
    exits: new Map(),
    listen() {},
    abort() {},
    viewOf: () => view,
    ask: check(dynamicRequestSchema),
    tell: check(noteSchema),
    announce(bulletin) {
      try {
        unpackNotices({ notices: packNotices([bulletin]) });
      } catch {
        unreadable.push(bulletin);
      }
    },
  };
  const job = new MpiJob({ host: 'h', spec: specOn([1]) }, world);
  const directory = { kind: 'inherited', path: '/' };
  const caller = { job: { host: 'h', warn() {} }, mpi: new MpiRank(job, 0), directory, env: [], served: {} };
  return { job, caller, unreadable };
}

const int = (number: number) => join(Buffer.of(0, 9), int32(number));
const infos = list([
  info('pmix.wait', value.bool(true)),
  info(
    'pmix.grp.info',
    value.infos([info('id', value.proc({ namespace, rank: 0 })), info('b', value.blob(u8(1)))]),
  ),
  info('pmix.host', value.string('h:2')),
  info('service', value.u32(7)),
]);
const procs = list([proc({ namespace, rank: 0 }), proc({ namespace: other, rank: WILDCARD })]);
const keys = join(field(int32(0)), field(size(1)), field(string('key')));
const app = join(
  string('a'),
  int(2),
  string('a'),
  string('b'),
  int32(1),
  string('A=1'),
  string('/'),
  int(2),
  size(0),
);
const get = (owner: string, rank: number) => [
  field(string(owner)),
  field(int32(rank)),
  infos,
  field(string('key')),
];

const PMIX = [
  [COMMAND.abort, field(int32(1))],
  [COMMAND.commit, field(u8(2)), field(join(u8(1), blob(string('key'))))],
  [COMMAND.fence, list([proc({ namespace, rank: 0 })]), infos],
  [COMMAND.connect, procs, infos],
  [COMMAND.groupConstruct, field(string('g')), procs, infos],
  [COMMAND.get, ...get(namespace, ANY_RANK)],
  [COMMAND.get, ...get(other, 1)],
  [COMMAND.publish, field(int32(0)), infos],
  [COMMAND.lookup, keys, infos],
  [COMMAND.unpublish, keys, infos],
  [COMMAND.spawn, infos, list([app])],
  [COMMAND.registerEvents, list([int32(-200)]), infos],
].map(([command, ...fields]) => pmixRequest(1, command, ...fields));

const PMI = [
  ...[
    'cmd=init pmi_version=1',
    'cmd=put kvsname=k key=a value=b',
    'cmd=get key=PMI_process_mapping',
    'cmd=barrier_in group=0,1:12',
    'cmd=publish_name service=a b port=c',
    'cmd=lookup_name service=a',
    'cmd=abort exitcode=3',
    'mcmd=spawn\nnprocs=2\nexecname=a\ntotspawns=1\narg1=b\npreput_key_0=k\npreput_val_0=v\ninfo_key_0=host\ninfo_val_0=h:1\nendcmd',
  ].map((line) => Buffer.from(`${line}\n`)),
  formatReply(2, 'fullinit', { pmirank: 0 }),
  formatReply(2, 'kvs-put', { key: 'a', value: 'b;c' }),
  formatReply(2, 'info-getnodeattr', { key: 'a', wait: 'TRUE' }),
  formatReply(2, 'ring', { 'ring-left': 'a' }),
  formatReply(2, 'spawn', {
    ppkey0: 'k',
    ppval0: 'v',
    subcmd: 'a',
    maxprocs: 2,
    argv0: 'b',
    infokey0: 'wdir',
    infoval0: 'c',
  }),
];

const CLIENT = [
  frameOf({ type: 'put', id: 1, key: 'a longer key', value: Buffer.alloc(16) }),
  frameOf({ type: 'get', id: 2, rank: 1, key: 'k' }),
  frameOf({ type: 'fence', id: 3, name: 'a longer name', members: [[0, 2]], data: u8(1) }),
  frameOf({ type: 'cancel', id: 2 }),
];

const PROTOCOLS = {
  PMIx: {
    samples: PMIX,
    framingBytes: HEADER_BYTES,
    open({ job, caller }) {
      const shared = {
        job,
        names,
        infos: new JobInfos(job, names, { host: 'h', directory: '/' }),
        commits: new PmixCommits(job, names),
      };
      const session = new PmixSession(shared, new RankConnection(new PassThrough()), caller, {
        majorVersion: 6,
        ulfm: false,
      });
      return (frame: Buffer) => session.handle(frame);
    },
  },
  PMI: {
    samples: PMI,
    framingBytes: 0,
    open({ job, caller }) {
      const session = { job, names, caller, values: new PmiValues(job), spawnParts: [] };
      return (frame: Buffer) => {
        const request = parseRequest(frame);
        (request.version === 1 ? answerFirst : answerSecond)(session, request, () => {});
      };
    },
  },
  'radixrun/client': {
    samples: CLIENT,
    framingBytes: 4,
    open({ job }) {
      const session = new RankSession(job, 0, () => {});
      return (frame: Buffer) => session.handle(parseFrame(frame, clientRequest));
    },
  },
};

const edits = fc.array(
  fc.record({
    at: fc.nat(),
    removed: fc.constantFrom(0, 1, 1, 1, 1, 4, 1000),
    added: fc.oneof(fc.constantFrom(0, 1, 0x7f, 0xff, ...Buffer.from('9-;= \n')), fc.nat(255)),
  }),
  { minLength: 1, maxLength: 3 },
);

const numRuns = Number(process.env.FUZZ_RUNS ?? 1500);
const timeout = 60_000 + 40 * numRuns;

test.each(Object.keys(PROTOCOLS))('damaged %s requests break nothing', { timeout }, (name) => {
  const { samples, framingBytes, open } = PROTOCOLS[name];
  samples.forEach(open(newRank()));
  const counts = { handled: 0, refused: 0 };
  const check = (sample: Buffer, changes) => {
    const rank = newRank();
    const damaged = [...sample];
    for (const { at, removed, added } of changes)
      damaged.splice(framingBytes + (at % (sample.length - framingBytes)), removed, added);
    try {
      open(rank)(Buffer.from(damaged));
      counts.handled++;
    } catch (error) {
      if (!(error instanceof WireError || error instanceof OverlayError)) throw error;
      counts.refused++;
    }
    expect(rank.unreadable).toEqual([]);
  };
  fc.assert(fc.property(fc.constantFrom(...samples), edits, check), { seed: 1, numRuns });
  expect(Math.min(counts.handled, counts.refused)).toBeGreaterThan(20);
});

test('a PMIx value that is nested without end, or claims four billion items, is refused at once', () => {
  const nested = Array.from({ length: 100 }).reduce(
    (inner) => value.infos([info('k', inner)]),
    value.bool(true),
  );
  const arrayOf = (type: number) => join(Buffer.of(0, 39, 0, type), size(2 ** 32 - 1));
  for (const encoded of [nested, arrayOf(3), arrayOf(14), arrayOf(24)]) {
    const reader = new Reader(pmixRequest(1, COMMAND.get, list([info('k', encoded)])));
    reader.field().u8();
    expect(() => readInfos(reader)).toThrow(WireError);
  }
});
