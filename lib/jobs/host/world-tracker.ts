import { hostAt, hostOf, rankOf } from '../controller/job.ts';
import type { Job, Rank } from '../controller/state.ts';
import { type Exit, isClean, type JobEvent, STATUS } from '../events.ts';
import type { JobRunner, RankProcess } from './machine.ts';
import type { SendReport } from './reporter.ts';

interface WorldContext {
  readonly job: Job;
  readonly hostIndex: number;
  readonly runner: Pick<JobRunner, 'enter' | 'rankEnded' | 'heard'>;
  readonly report: SendReport;
}

/** Tells the machine which world this host's ranks belong to, and what happens in that world on any host. */
export class WorldTracker {
  readonly #context: WorldContext;
  readonly #processOf: (rank: number) => RankProcess | undefined;
  /** The current world's `attempt`, or 0 before the first. A task list never has a world. */
  #current = 0;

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
    if (first === undefined || job.spec.work.kind === 'tasks') return;
    const attempt = job.spec.policy.onFailure === 'restart-all' ? rankOf(job, first).attempt : 1;
    if (attempt !== this.#current) this.#enter(attempt);
  }

  event(event: JobEvent): void {
    if (event.type !== 'rank-exit' || this.#current === 0) return;
    const { type: _type, rank, attempt: _attempt, host: _host, ...exit } = event;
    this.#context.runner.rankEnded(rank, exit);
  }

  bulletin(world: number, body: unknown): void {
    if (world === this.#current) this.#context.runner.heard?.(body);
  }

  #enter(attempt: number): void {
    const { job, runner, report } = this.#context;
    this.#current = attempt;
    runner.enter({
      attempt,
      ranks: job.ranks.map(({ program }, rank) => {
        const { daemon, name } = hostOf(job, rank);
        return { daemon, host: name, program };
      }),
      announce: (body) => report({ type: 'bulletin', world: attempt, body }),
      isCalledOff: (rank) => job.ranks[rank]?.fate !== 'open',
      abort: (rank, status, detail) => {
        if (attempt !== this.#current) return;
        this.#processOf(rank)?.stop('SIGKILL', { kind: 'aborted', status, signal: undefined, detail });
      },
    });
    // A host that joins a world late must not wait for the ranks that have ended already.
    for (const [number, rank] of job.ranks.entries()) {
      const exit = knownExit(rank);
      if (exit) runner.rankEnded(number, exit);
    }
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
