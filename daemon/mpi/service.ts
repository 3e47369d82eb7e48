import { availableParallelism } from 'node:os';
import type { Exit } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch, World } from '../../lib/jobs/host/machine.ts';
import type { Environment } from '../jobs/environment.ts';
import type { RankSetup, WorldHooks } from '../jobs/extension.ts';
import { admitClient } from './client/session.ts';
import type { Connection } from './connection.ts';
import { IGNORING_SIGPIPE, mpiEnvironment, wantsUlfm } from './environment.ts';
import type { Bulletin } from './exchange/exchange.ts';
import type { Gate, Greeting } from './gate.ts';
import { MpiRank } from './mpi-rank.ts';
import { PmiServer } from './pmi/server.ts';
import { PmixServer } from './pmix/server.ts';
import { HostedWorld } from './world.ts';

export interface Surroundings {
  readonly gate: Gate;
  /** The daemon's own, which ranks inherit. */
  readonly environment: Environment;
  /** PMIx's name for the world is the ranks' proof that they belong to it. PMI-1's may show in files. */
  readonly names: { readonly secret: string; readonly open: string };
}

interface RunningRank {
  readonly mpi: MpiRank;
  readonly ulfm: boolean;
  readonly directory: string;
  readonly oversubscribed: boolean;
}

/** Connects one world's ranks on this host to the three servers. It says nothing until a rank does. */
export class WorldService implements WorldHooks {
  readonly #hosted: HostedWorld;
  readonly #surroundings: Surroundings;
  readonly #shutGate: () => void;
  readonly #running = new Map<number, RunningRank>();
  readonly #pmi: PmiServer;
  #pmix: PmixServer | undefined;

  constructor(job: JobInfo, world: World, surroundings: Surroundings) {
    const { gate, names } = surroundings;
    this.#hosted = new HostedWorld(job, world);
    this.#surroundings = surroundings;
    this.#pmi = new PmiServer(this.#hosted, names.open);
    this.#shutGate = gate.open(names.secret, (connection, greeting) => this.#admit(connection, greeting));
  }

  async prepare({ rank, size, localSize, program }: Launch, directory: string): Promise<RankSetup> {
    const { gate, environment, names } = this.#surroundings;
    const { spec, host } = this.#hosted.job;
    const given = { ...environment, ...Object.fromEntries(spec.programs[program]?.env ?? []) };
    const mpi = new MpiRank(this.#hosted, rank);
    const ulfm = wantsUlfm(given);
    const oversubscribed = localSize > availableParallelism();
    const port = await gate.port();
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
      wrapper: ulfm ? IGNORING_SIGPIPE : [],
      connected: (socket) => {
        this.#running.set(rank, { mpi, ulfm, directory, oversubscribed });
        this.#pmi.connected(socket, mpi);
      },
      exited: (exit) => {
        this.#running.delete(rank);
        return mpi.judge(exit);
      },
    };
  }

  heard(bulletin: unknown): void {
    this.#hosted.exchange.heard(bulletin as Bulletin);
  }

  rankEnded(rank: number, exit: Exit): void {
    this.#hosted.exchange.rankEnded(rank, exit);
  }

  close(): void {
    this.#shutGate();
    this.#hosted.close();
  }

  #admit(connection: Connection, greeting: Greeting): string | undefined {
    const running = this.#running.get(greeting.rank);
    if (!running) return `rank ${greeting.rank} is not running on this host`;
    if (greeting.protocol === 'client') return admitClient(this.#hosted, connection, greeting);
    const { mpi, ulfm, directory, oversubscribed } = running;
    const facts = { namespace: greeting.namespace, layout: this.#hosted.layout, directory, oversubscribed };
    this.#pmix ??= new PmixServer(this.#hosted, facts);
    return this.#pmix.admit(connection, greeting, mpi, ulfm);
  }
}
