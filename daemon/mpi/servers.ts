import { availableParallelism } from 'node:os';
import type { Exit } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch, World } from '../../lib/jobs/host/machine.ts';
import { MpiJob } from '../../lib/jobs/mpi/mpi-job.ts';
import { MpiRank } from '../../lib/jobs/mpi/mpi-rank.ts';
import type { Bulletin } from '../../lib/jobs/wire/world.ts';
import type { Environment } from '../jobs/environment.ts';
import type { RankSetup, WorldHooks } from '../jobs/extension.ts';
import { admitClient } from './client/server.ts';
import type { RankConnection } from './connection.ts';
import { mpiEnvironment, wantsUlfm } from './environment.ts';
import type { RankHello, RankListener } from './listener.ts';
import { PmiServer } from './pmi/server.ts';
import { PmixServer } from './pmix/server.ts';
import { RequestReader } from './reader.ts';

export interface MpiContext {
  readonly listener: RankListener;
  /** The daemon's own, which ranks inherit. */
  readonly environment: Environment;
  /**
   * Two names for the job. `secret` is its PMIx namespace, by which a caller proves that it belongs to the job.
   * `open` is for PMI-1, whose libraries put it into the names of files that others can see.
   */
  readonly names: { readonly secret: string; readonly open: string };
}

interface RunningRank {
  readonly mpi: MpiRank;
  readonly ulfm: boolean;
  readonly directory: string;
  readonly oversubscribed: boolean;
}

/**
 * Offers PMI-1, PMIx and radixrun/client to one job's ranks on this host. It sends nothing to other hosts until a
 * rank asks for something, so a job that uses none of them costs no traffic.
 */
export class MpiServers implements WorldHooks {
  readonly #info: JobInfo;
  readonly #job: MpiJob;
  readonly #reader: RequestReader;
  readonly #context: MpiContext;
  readonly #unregister: () => void;
  readonly #running = new Map<number, RunningRank>();
  readonly #pmi: PmiServer;
  #pmix: PmixServer | undefined;

  constructor(info: JobInfo, world: World, context: MpiContext) {
    const { listener, names } = context;
    this.#info = info;
    this.#job = new MpiJob(info, world);
    this.#reader = new RequestReader(info, this.#job.exchange);
    this.#context = context;
    this.#pmi = new PmiServer(this.#job, this.#reader, names.open);
    this.#unregister = listener.register(names.secret, (connection, hello) => this.#admit(connection, hello));
  }

  async prepare({ rank, size, localSize, program }: Launch, directory: string): Promise<RankSetup> {
    const { listener, environment, names } = this.#context;
    const { spec, host } = this.#info;
    const given = { ...environment, ...Object.fromEntries(spec.programs[program]?.env ?? []) };
    const mpi = new MpiRank(this.#job, rank);
    const ulfm = wantsUlfm(given);
    const oversubscribed = localSize > availableParallelism();
    const port = await listener.port();
    return {
      env: mpiEnvironment(given, {
        namespace: names.secret,
        port,
        host,
        rank,
        size,
        directory,
        oversubscribed,
      }),
      ignoresSigpipe: ulfm,
      connected: (socket) => {
        this.#running.set(rank, { mpi, ulfm, directory, oversubscribed });
        this.#pmi.connected(socket, mpi);
      },
      exited: (exit) => {
        this.#running.delete(rank);
        return mpi.interpretExit(exit);
      },
    };
  }

  heard(bulletin: Bulletin): void {
    this.#job.exchange.heard(bulletin);
  }

  rankEnded(rank: number, exit: Exit): void {
    this.#job.exchange.rankEnded(rank, exit);
  }

  close(): void {
    this.#unregister();
    this.#reader.close();
  }

  #admit(connection: RankConnection, hello: RankHello): string | undefined {
    const running = this.#running.get(hello.rank);
    if (!running) return `rank ${hello.rank} is not running on this host`;
    if (hello.protocol === 'client') return admitClient(this.#job, this.#reader, connection, hello);
    const { mpi, ulfm, directory, oversubscribed } = running;
    const facts = { namespace: hello.namespace, layout: this.#job.layout, directory, oversubscribed };
    this.#pmix ??= new PmixServer(this.#job, this.#reader, facts);
    return this.#pmix.admit(connection, hello, mpi, ulfm);
  }
}
