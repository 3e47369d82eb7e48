// PMI-1.1, which MPICH and its relatives speak on descriptor 3. Only the rank holds that socket.

import type { Duplex } from 'node:stream';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { MpiRank } from '../../../lib/jobs/mpi/mpi-rank.ts';
import { EVERYONE } from '../../../lib/jobs/wire/world.ts';
import { WireError } from '../../../lib/overlay/wire/codec.ts';
import { RankConnection } from '../connection.ts';
import { RANK_SOCKET_LIMITS } from '../limits.ts';
import type { Framing, RequestReader } from '../reader.ts';
import { processMapping } from './mapping.ts';
import { formatReply, measureRequest, parseRequest, type Words } from './wire.ts';

const FRAMING: Framing = {
  protocol: 'PMI',
  measure: measureRequest,
  maxBytes: RANK_SOCKET_LIMITS.maxLineBytes,
};

/** These lengths include the NUL that ends a string in C. */
const MAXES = { kvsname_max: 256, keylen_max: 64, vallen_max: 1024 };
const SUCCESS = { rc: 0, msg: 'success' };
const UNSUPPORTED = { rc: -1, msg: 'not_supported_by_radixrun' };

export class PmiServer {
  readonly #job: MpiJob;
  readonly #reader: RequestReader;
  readonly #name: string;
  #mapping: string | undefined;

  /** MPI libraries name files and shared memory after `name`, so no other job or attempt may have it. */
  constructor(job: MpiJob, reader: RequestReader, name: string) {
    this.#job = job;
    this.#reader = reader;
    this.#name = name;
  }

  connected(socket: Duplex, mpi: MpiRank): void {
    const connection = new RankConnection(socket);
    const reply: Reply = (command, words) => connection.write(formatReply(command, words));
    void this.#reader.serve(mpi.rank, connection, FRAMING, {
      handle: (request) => this.#handle(parseRequest(request), mpi, reply),
    });
  }

  #handle(words: Words, mpi: MpiRank, reply: Reply): void {
    const { size, world, restartsSingly } = this.#job;
    const command = words.get('cmd') ?? '';
    if (restartsSingly) return void mpi.initialize();
    switch (command) {
      case 'init': {
        const rc = words.get('pmi_version') === '1' && mpi.initialize() ? 0 : -1;
        return reply('response_to_init', { pmi_version: 1, pmi_subversion: 1, rc });
      }
      case 'get_maxes':
        return reply('maxes', { ...MAXES, rc: 0 });
      case 'get_appnum':
        return reply('appnum', { appnum: world.ranks[mpi.rank]?.program ?? 0, rc: 0 });
      case 'get_universe_size':
        return reply('universe_size', { size, rc: 0 });
      case 'get_my_kvsname':
        return reply('my_kvsname', { kvsname: this.#name, rc: 0 });
      case 'put':
        return reply('put_result', put(mpi, required(words, 'key'), required(words, 'value')));
      case 'get': {
        const value = this.#get(required(words, 'key'));
        const missing = { rc: -1, msg: 'key_not_found', value: 'unknown' };
        return reply('get_result', value === undefined ? missing : { ...SUCCESS, value });
      }
      case 'barrier_in':
        return mpi.fence('pmi', [[0, size]], () => reply('barrier_out'));
      case 'finalize':
        return mpi.finalize(() => reply('finalize_ack'));
      case 'abort':
        return mpi.abort(Number(/^-?\d{1,10}$/.exec(words.get('exitcode') ?? '')?.[0] ?? 1));
      case 'spawn':
        // MPI_Comm_spawn_multiple sends a request for each program, and reads one reply.
        if (words.get('spawnssofar') === words.get('totspawns')) reply('spawn_result', UNSUPPORTED);
        return;
      default:
        return reply(`${command.replace(/_name$/, '')}_result`, UNSUPPORTED);
    }
  }

  #get(key: string): string | undefined {
    if (key === 'PMI_process_mapping') {
      this.#mapping ??= processMapping(this.#job.layout.places.map(({ node }) => node.id));
      // A mapping that is too long is left out. MPICH then finds the ranks of a host by comparing host names.
      return this.#mapping.length < MAXES.vallen_max ? this.#mapping : undefined;
    }
    const value = this.#job.exchange.peek(EVERYONE, `pmi:${key}`);
    return value && Buffer.from(value).toString('latin1');
  }
}

type Reply = (...reply: Parameters<typeof formatReply>) => void;

function put(mpi: MpiRank, key: string, value: string): typeof SUCCESS {
  if (key.length >= MAXES.keylen_max || value.length >= MAXES.vallen_max) return { rc: -1, msg: 'too_long' };
  mpi.put(`pmi:${key}`, Buffer.from(value, 'latin1'), EVERYONE);
  return SUCCESS;
}

function required(words: Words, name: string): string {
  const value = words.get(name);
  if (value === undefined) throw new WireError(`a ${words.get('cmd')} has no ${name}`);
  return value;
}
