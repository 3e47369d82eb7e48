import { launchedSize, peerOf, spanOf, spawnOf } from '../controller/dynamic/worlds.ts';
import { hostAt, rankOf } from '../controller/job.ts';
import type { Job, Rank } from '../controller/state.ts';
import { type AttemptId, type Exit, isClean, type JobEvent, STATUS } from '../events.ts';
import type { News, WorldId } from '../wire/dynamic.ts';
import type { WorldMessage } from '../wire/world.ts';
import { guard } from './guards.ts';
import type { JobRunner, RankProcess, World, WorldListener, WorldView } from './machine.ts';
import type { SendReport } from './reporter.ts';
import { SharedWorld, type WorldContext } from './shared-world.ts';
import { viewOf } from './world-view.ts';

export interface TrackerContext extends WorldContext {
  readonly runner: Pick<JobRunner, 'enter'>;
  readonly report: SendReport;
  /** Any running job of the overlay. */
  readonly jobWithId: (id: number) => Job | undefined;
}

/** A world that has ranks on this host. */
interface Entered {
  readonly view: WorldView;
  readonly listener: WorldListener;
  readonly exits: Map<number, Exit>;
  /** Ranks that restart one by one share nothing, and hear of ends straight from the job log. */
  readonly shared: SharedWorld | undefined;
}

/** Tells the machine which worlds this host's ranks belong to, and what happens in those on any host. */
export class WorldTracker {
  readonly #context: TrackerContext;
  readonly #processOf: (rank: number) => RankProcess | undefined;
  /** That of the current worlds, or 0 before the first. A task list never has a world. */
  #attempt = 0;
  /** How many of the attempt's spawns this host has heard of. */
  #spawns = 0;
  /** By `WorldId.spawn`. A spawned world is left once all its ranks have ended. */
  readonly #worlds = new Map<number, Entered>();

  constructor(context: TrackerContext, processOf: (rank: number) => RankProcess | undefined) {
    this.#context = context;
    this.#processOf = processOf;
  }

  /**
   * Enters a world as soon as a rank is placed here, even if its files have not come, so that no exit is
   * missed.
   */
  jobChanged(): void {
    const { job, hostIndex } = this.#context;
    if (job.spec.work.kind === 'tasks') return;
    const launched = hostAt(job, hostIndex).active.find((rank) => rank < launchedSize(job));
    if (launched !== undefined) {
      const { attempt, fate } = rankOf(job, launched);
      if (this.#begin(job.spec.policy.onFailure === 'restart-all' ? attempt : 1))
        this.#enter(0, null, fate !== 'waiting');
    }
    this.#followSpawns();
    for (const { shared } of this.#worlds.values()) shared?.jobChanged();
  }

  event(event: JobEvent): void {
    if (event.type !== 'rank-exit') return;
    const { type: _type, rank, attempt, host: _host, ...exit } = event;
    const spawn = spawnOf(this.#context.job, rank);
    const world = this.#worlds.get(spawn);
    if (!world || (world.shared && attempt !== this.#attempt)) return;
    exitLogged(world, rank - world.view.first, exit);
    if (spawn > 0 && world.exits.size === world.view.ranks.length) this.#leave(spawn);
  }

  /** It may be of another job, which must not suffer for a bug in this one. */
  news(news: News): void {
    for (const { listener } of this.#worlds.values()) guard(this.#context.report, () => listener.news(news));
  }

  /** An attempt here has exited 0. Its peers need not wait until the client has its output. */
  attemptFinished({ rank, attempt }: AttemptId): void {
    const { job } = this.#context;
    // This exit ends the job, and the peers must hear that first.
    const isDecisive = job.spec.policy.success === rank;
    const world = this.#worlds.get(spawnOf(job, rank));
    if (attempt === this.#attempt && !isDecisive) world?.shared?.rankFinished(rank - world.view.first);
  }

  /** Returns false if the message is ahead of this host's copy of the job log. */
  received(message: WorldMessage): boolean {
    const { world: attempt, spawn = 0 } = message;
    if (attempt !== this.#attempt) return attempt < this.#attempt;
    return this.#worlds.get(spawn)?.shared?.received(message) ?? spawn <= this.#spawns;
  }

  resend(daemon: number): void {
    for (const { shared } of this.#worlds.values()) shared?.resend(daemon);
  }

  /** The runner closes what it has of the worlds. */
  close(): void {
    for (const { shared } of this.#worlds.values()) shared?.close();
  }

  /** Returns whether the attempt is new to this host. */
  #begin(attempt: number): boolean {
    if (attempt === this.#attempt) return false;
    for (const spawn of this.#worlds.keys()) this.#leave(spawn);
    this.#attempt = attempt;
    this.#spawns = 0;
    return true;
  }

  #followSpawns(): void {
    const { job, hostIndex } = this.#context;
    if (!job.dynamic?.spawns.length) return;
    this.#begin(rankOf(job, launchedSize(job)).attempt);
    for (const { spawn, parent, order } of job.dynamic.starting) {
      if (spawn <= this.#spawns) continue;
      const { first = 0, size = 0 } = spanOf(job, spawn) ?? {};
      if (job.ranks.slice(first, first + size).some(({ host }) => host === hostIndex))
        this.#enter(spawn, { parent: peerOf(job, parent), ...order }, true);
    }
    this.#spawns = job.dynamic.spawns.length;
  }

  /** A host that hears of a world only after it was called off no longer knows where its ranks were. */
  #enter(spawn: number, origin: World['origin'], isIntact: boolean): void {
    const { job, runner, report, jobWithId } = this.#context;
    const attempt = this.#attempt;
    const id: WorldId = { job: job.id, attempt, spawn };
    const view = viewOf(job, id) as WorldView;
    const { first } = view;
    const exits = new Map<number, Exit>();
    const listener = runner.enter({
      ...view,
      id,
      origin,
      exits,
      listen: () => shared?.listen(),
      announce: (bulletin) => shared?.announce(bulletin),
      isCalledOff: (rank) => job.ranks[first + rank]?.fate !== 'open',
      abort: (rank, status, detail) => {
        if (attempt !== this.#attempt) return;
        this.#processOf(first + rank)?.stop('SIGKILL', {
          kind: 'aborted',
          status,
          signal: undefined,
          detail,
        });
      },
      ask: (rank, number, request) =>
        report({ type: 'ask', rank: first + rank, attempt, id: number, request }),
      tell: (rank, note) => report({ type: 'tell', rank: first + rank, attempt, note }),
      viewOf(other) {
        const owner = jobWithId(other.job);
        const { first: rank = 0 } = (owner && spanOf(owner, other.spawn)) ?? {};
        return owner?.ranks[rank]?.attempt === other.attempt ? viewOf(owner, other) : undefined;
      },
    });
    const shares = isIntact && job.spec.policy.onFailure !== 'restart';
    const shared: SharedWorld | undefined = shares
      ? new SharedWorld(this.#context, { id, first, size: view.ranks.length, exits, listener })
      : undefined;
    const world = { view, listener, exits, shared };
    this.#worlds.set(spawn, world);
    // A host that joins a world late must not wait for the ranks that have ended already.
    for (const rank of view.ranks.keys()) {
      const exit = knownExit(rankOf(job, first + rank));
      if (exit) exitLogged(world, rank, exit);
    }
  }

  #leave(spawn: number): void {
    const world = this.#worlds.get(spawn);
    this.#worlds.delete(spawn);
    world?.shared?.close();
    world?.listener.close();
  }
}

function exitLogged({ exits, shared, listener }: Entered, rank: number, exit: Exit): void {
  exits.set(rank, exit);
  if (shared) shared.exitLogged(rank);
  else listener.rankEnded(rank, exit);
}

/**
 * Once a rank's output is delivered, the controller keeps only its fate, so the exit is made up from that.
 */
function knownExit({ process, fate, exit }: Rank): Exit | undefined {
  if (process === 'draining') return exit && !isClean(exit) ? exit : undefined;
  if (process === 'running') return undefined;
  return fate === 'succeeded' ? { kind: 'exited', status: 0 } : { kind: 'lost', status: STATUS.lost };
}
