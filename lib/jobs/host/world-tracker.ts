import { hostAt, hostOf, rankOf } from '../controller/job.ts';
import type { Rank } from '../controller/state.ts';
import { type AttemptId, type Exit, isClean, type JobEvent, STATUS } from '../events.ts';
import type { WorldMessage } from '../wire/world.ts';
import type { RankProcess } from './machine.ts';
import { SharedWorld, type WorldContext } from './shared-world.ts';

/** Tells the machine which world this host's ranks belong to, and what happens in that world on any host. */
export class WorldTracker {
  readonly #context: WorldContext;
  readonly #processOf: (rank: number) => RankProcess | undefined;
  /** The current world's `attempt`, or 0 before the first. A task list never has a world. */
  #current = 0;
  #exits = new Map<number, Exit>();
  /** Ranks that restart one by one share nothing, and hear of ends straight from the job log. */
  #shared: SharedWorld | undefined;

  constructor(context: WorldContext, processOf: (rank: number) => RankProcess | undefined) {
    this.#context = context;
    this.#processOf = processOf;
  }

  /**
   * Enters a world as soon as a rank is placed here, even if its files have not come, so that no exit is
   * missed.
   */
  jobChanged(): void {
    const { job, hostIndex } = this.#context;
    const first = hostAt(job, hostIndex).active[0];
    if (first !== undefined && job.spec.work.kind !== 'tasks') {
      const { attempt, fate } = rankOf(job, first);
      const world = job.spec.policy.onFailure === 'restart-all' ? attempt : 1;
      if (world !== this.#current) this.#enter(world, fate !== 'waiting');
    }
    this.#shared?.jobChanged();
  }

  event(event: JobEvent): void {
    if (event.type !== 'rank-exit' || this.#current === 0) return;
    const { type: _type, rank, attempt, host: _host, ...exit } = event;
    if (!this.#shared || attempt === this.#current) this.#exitLogged(rank, exit);
  }

  /** An attempt here has exited 0. Its peers need not wait until the client has its output. */
  attemptFinished({ rank, attempt }: AttemptId): void {
    // This exit ends the job, and the peers must hear that first.
    const isDecisive = this.#context.job.spec.policy.success === rank;
    if (attempt === this.#current && !isDecisive) this.#shared?.rankFinished(rank);
  }

  /** Returns false if the message is ahead of this host's copy of the job log. */
  received(message: WorldMessage): boolean {
    if (message.world !== this.#current) return message.world < this.#current;
    return this.#shared?.received(message) ?? true;
  }

  resend(daemon: number): void {
    this.#shared?.resend(daemon);
  }

  close(): void {
    this.#shared?.close();
  }

  /** A host that hears of a world only after it was called off no longer knows where its ranks were. */
  #enter(attempt: number, isIntact: boolean): void {
    const { job, runner } = this.#context;
    this.close();
    this.#current = attempt;
    this.#exits = new Map();
    const shares = isIntact && job.spec.policy.onFailure !== 'restart';
    const shared = shares ? new SharedWorld(this.#context, attempt, this.#exits) : undefined;
    this.#shared = shared;
    runner.enter({
      attempt,
      ranks: job.ranks.map(({ program }, rank) => {
        const { daemon, name } = hostOf(job, rank);
        return { daemon, host: name, program };
      }),
      exits: this.#exits,
      listen: () => shared?.listen(),
      announce: (bulletin) => shared?.announce(bulletin),
      isCalledOff: (rank) => job.ranks[rank]?.fate !== 'open',
      abort: (rank, status, detail) => {
        if (attempt !== this.#current) return;
        this.#processOf(rank)?.stop('SIGKILL', { kind: 'aborted', status, signal: undefined, detail });
      },
    });
    // A host that joins a world late must not wait for the ranks that have ended already.
    for (const [number, rank] of job.ranks.entries()) {
      const exit = knownExit(rank);
      if (exit) this.#exitLogged(number, exit);
    }
  }

  #exitLogged(rank: number, exit: Exit): void {
    this.#exits.set(rank, exit);
    if (this.#shared) this.#shared.exitLogged(rank);
    else this.#context.runner.rankEnded(rank, exit);
  }
}

/**
 * Once a rank's output is delivered, the controller keeps only its fate, so the exit is made up from that.
 */
function knownExit({ process, fate, exit }: Rank): Exit | undefined {
  if (process === 'draining') return exit && !isClean(exit) ? exit : undefined;
  if (process === 'running') return undefined;
  return fate === 'succeeded' ? { kind: 'exited', status: 0 } : { kind: 'lost', status: STATUS.lost };
}
