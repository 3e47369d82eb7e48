import { hostOf, rankOf } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { Messenger } from '../messenger.ts';
import type { JobClock } from '../overlay.ts';
import { INSPECTION_LIMITS } from './limits.ts';
import { NO_PROCESS, type RankState } from './states.ts';

const WITHOUT_PROCESS = {
  waiting: 'waiting',
  open: 'unknown',
  suspect: 'failed',
  succeeded: 'succeeded',
  over: 'failed',
} as const;

/** Asks a job's hosts how its ranks are. The answers are for a person to look at, and so bypass the job log. */
export class RankQueries {
  readonly #clock: JobClock;
  readonly #messenger: Pick<Messenger, 'send'>;
  /** By the query's serial number, what takes one host's answer. */
  readonly #open = new Map<number, (states: readonly RankState[]) => void>();
  #serial = 0;

  constructor(clock: JobClock, messenger: Pick<Messenger, 'send'>) {
    this.#clock = clock;
    this.#messenger = messenger;
  }

  /** All ranks of the job, or the tasks that run, in order. */
  ask(job: Job): Promise<RankState[]> {
    const serial = ++this.#serial;
    const hosts = job.hosts.filter(({ active }) => active.length > 0);
    const answered = new Map<number, RankState>();
    let awaited = hosts.length;
    return new Promise((resolve) => {
      const finish = (): void => {
        deadline.cancel();
        this.#open.delete(serial);
        resolve(rowsOf(job, answered));
      };
      const deadline = this.#clock.after(awaited === 0 ? 0 : INSPECTION_LIMITS.queryMs, finish);
      this.#open.set(serial, (states) => {
        for (const state of states) answered.set(state.rank, state);
        if (--awaited === 0) finish();
      });
      for (const host of hosts) this.#messenger.send(host, { type: 'states-wanted', job: job.id, serial });
    });
  }

  answered(serial: number, states: readonly RankState[]): void {
    this.#open.get(serial)?.(states);
  }
}

function rowsOf(job: Job, answered: ReadonlyMap<number, RankState>): RankState[] {
  const active = job.hosts.flatMap((host) => host.active).sort((a, b) => a - b);
  return (job.spec.work.kind === 'tasks' ? active : [...job.ranks.keys()]).map((rank) => {
    const { attempt, process, fate } = rankOf(job, rank);
    const told = answered.get(rank);
    if (told?.attempt === attempt && process !== 'none') return told;
    const state = process === 'none' ? WITHOUT_PROCESS[fate] : 'unknown';
    const host = hostOf(job, rank).name;
    return { rank, host, pid: null, attempt, state, ...NO_PROCESS, sinceOutputMs: null, lastLine: null };
  });
}
