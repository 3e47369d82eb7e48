import { availableParallelism } from 'node:os';
import { assert } from '../../lib/errors.ts';
import type { Exit } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch, World } from '../../lib/jobs/host/machine.ts';
import { MpiJob } from '../../lib/jobs/mpi/mpi-job.ts';
import { MpiRank } from '../../lib/jobs/mpi/mpi-rank.ts';
import type { News } from '../../lib/jobs/wire/dynamic.ts';
import type { Bulletin } from '../../lib/jobs/wire/world.ts';
import { type Environment, programOf } from '../jobs/environment.ts';
import type { JobScratch, RankSetup, WorldHooks } from '../jobs/extension.ts';
import { admitClient } from './client/server.ts';
import { RankConnection } from './connection.ts';
import { mpiEnvironment, wantsUlfm } from './environment.ts';
import type { RankHello, RankListener } from './listener.ts';
import type { WorldNames } from './names.ts';
import { mpichSegments } from './pmi/segments.ts';
import { PmiServer } from './pmi/server.ts';
import { needsPort } from './pmi/transport.ts';
import { PmixServer } from './pmix/server.ts';
import { RequestReader } from './reader.ts';
import type { Parent } from './spawn-order.ts';

export interface MpiContext {
  readonly listener: RankListener;
  /** The daemon's own, which ranks inherit. */
  readonly environment: Environment;
  readonly names: WorldNames;
}

interface RunningRank extends Parent {
  readonly ulfm: boolean;
  readonly scratch: JobScratch;
  readonly oversubscribed: boolean;
}

/**
 * Offers PMI, PMIx and radixrun/client to one world's ranks on this host. It sends nothing to other hosts until a
 * rank asks for something, so a job that uses none of them costs no traffic.
 */
export class MpiServers implements WorldHooks {
  readonly #info: JobInfo;
  readonly #job: MpiJob;
  readonly #reader: RequestReader;
  readonly #context: MpiContext;
  readonly #namespace: string;
  /** Each takes a name off the daemon's port. */
  readonly #registrations: (() => void)[] = [];
  readonly #running = new Map<number, RunningRank>();
  readonly #pmi: PmiServer;
  #pmix: PmixServer | undefined;
  /** Each removes a file of shared memory that the world's ranks may have made. */
  #segments: (() => void)[] | undefined;
  #isClosed = false;

  constructor(info: JobInfo, world: World, context: MpiContext) {
    const { listener, names } = context;
    this.#info = info;
    this.#job = new MpiJob(info, world);
    this.#reader = new RequestReader(info, this.#job.exchange, world.first);
    this.#context = context;
    this.#namespace = names.namespaceOf(world.id);
    this.#pmi = new PmiServer(this.#job, this.#reader, names);
    this.#registrations.push(
      listener.register(this.#namespace, (connection, hello) => this.#admit(connection, hello)),
    );
  }

  async prepare(launch: Launch, scratch: JobScratch): Promise<RankSetup> {
    const { listener, environment } = this.#context;
    const { world, layout, size, universeSize } = this.#job;
    const rank = launch.rank - world.first;
    const program = programOf(this.#info, launch);
    const place = layout.places[rank];
    assert(program && place, 'a rank runs a program of its job, in its world');
    const spawned = world.origin?.programs[place.program];
    const given = { ...environment, ...Object.fromEntries(program.env) };
    this.#job.onInitialize = (): void => this.#adoptSegments(scratch);
    const mpi = new MpiRank(this.#job, rank);
    const ulfm = wantsUlfm(given);
    const oversubscribed = launch.localSize > availableParallelism();
    const port = await listener.port();
    const served = mpiEnvironment(given, {
      namespace: this.#namespace,
      port,
      pmiId: needsPort(program, given) ? this.#registerForPmi(rank) : undefined,
      host: this.#info.host,
      rank,
      size,
      localRank: place.localRank,
      localSize: place.node.ranks.length,
      universeSize,
      isSpawned: spawned !== undefined,
      sharedMemory: scratch.memory?.path ?? scratch.directory,
      oversubscribed,
    });
    const parent = { job: this.#info, mpi, directory: program.directory, env: spawned?.env ?? [], served };
    return {
      env: served,
      ignoresSigpipe: ulfm,
      connected: (socket) => {
        this.#running.set(rank, { ...parent, ulfm, scratch, oversubscribed });
        this.#pmi.serve(new RankConnection(socket), parent);
      },
      exited: (exit) => {
        this.#running.delete(rank);
        return mpi.interpretExit(exit);
      },
    };
  }

  heard(bulletin: Bulletin): void {
    this.#job.heard(bulletin);
  }

  rankEnded(rank: number, exit: Exit): void {
    this.#job.rankEnded(rank, exit);
  }

  missesFence(rank: number): boolean {
    const { exchange, world } = this.#job;
    return exchange.missesFence(rank - world.first);
  }

  news(news: News): void {
    this.#job.news(news);
  }

  close(): void {
    this.#isClosed = true;
    for (const unregister of this.#registrations) unregister();
    this.#reader.close();
    for (const remove of this.#segments ?? []) remove();
  }

  #adoptSegments(scratch: JobScratch): void {
    if (this.#segments || this.#isClosed) return;
    const { world, layout } = this.#job;
    const node = layout.nodes.findIndex(({ name }) => name === this.#info.host);
    this.#segments = [this.#context.names.openNameOf(world.id), this.#namespace]
      .flatMap((name) => mpichSegments(name, node))
      .map((path) => scratch.adopt(path));
  }

  #registerForPmi(rank: number): number {
    const { id, unregister } = this.#context.listener.registerRank((connection, hello) =>
      this.#admit(connection, { ...hello, rank }),
    );
    if (this.#isClosed) unregister();
    else this.#registrations.push(unregister);
    return id;
  }

  #admit(connection: RankConnection, hello: RankHello): string | undefined {
    const running = this.#running.get(hello.rank);
    if (!running) return `rank ${hello.rank} is not running on this host`;
    if (hello.protocol === 'client') return admitClient(this.#job, this.#reader, connection, hello);
    if (hello.protocol === 'pmi') return this.#pmi.admit(connection, running, hello.request);
    const { scratch, oversubscribed } = running;
    if (!this.#pmix) {
      scratch.memory?.make();
      const facts = { host: this.#info.host, directory: scratch.directory, oversubscribed };
      this.#pmix = new PmixServer(this.#job, this.#reader, this.#context.names, facts);
    }
    return this.#pmix.admit(connection, running, { majorVersion: hello.majorVersion, ulfm: running.ulfm });
  }
}
