import { Queue } from '../../queue.ts';
import type { Timer } from '../../runtime.ts';
import { hostAt } from '../controller/job.ts';
import { fillsSlots, reservable } from '../controller/reserve.ts';
import type { Host, Job } from '../controller/state.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { JobClock } from '../overlay.ts';
import type { SendReport } from './reporter.ts';

interface Waiting {
  readonly task: number;
  readonly untilMs: number;
}

/**
 * The tasks that wait on this host for a slot. It asks for as many as it has finished lately, and gives them
 * back if they wait long, so that none is stuck behind a slow task while another host is idle.
 */
export class ReservedTasks {
  readonly #clock: JobClock;
  readonly #job: Job;
  readonly #index: number;
  readonly #host: Host;
  readonly #report: SendReport;
  readonly #waiting = new Queue<Waiting>();
  /** The controller's list as last seen. It still has tasks that were taken up or given back since. */
  #listed = new Set<number>();
  /** When the latest tasks ended. */
  readonly #endsMs = new Queue<number>();
  #asking = false;
  #closed = false;
  #giveBackTimer: Timer | undefined;

  constructor(clock: JobClock, job: Job, index: number, report: SendReport) {
    this.#clock = clock;
    this.#job = job;
    this.#index = index;
    this.#host = hostAt(job, index);
    this.#report = report;
  }

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  jobChanged(): void {
    const { reserve } = this.#host;
    const untilMs = this.#clock.now() + JOB_LIMITS.reserveWaitMs;
    for (const task of reserve) if (!this.#listed.has(task)) this.#waiting.push({ task, untilMs });
    this.#listed = new Set(reserve);
    this.#giveBackIfDue();
  }

  /** The tasks that are to start now, in the slots that are not `busy`. */
  takeUp(busy: number): number[] {
    const tasks: number[] = [];
    const mayStart = (next: Waiting): boolean =>
      busy + tasks.length < this.#host.slots && this.#mayKeep(next);
    for (const { task } of this.#waiting.shiftWhile(mayStart)) {
      tasks.push(task);
      this.#report({ type: 'taken-up', task });
    }
    return tasks;
  }

  taskEnded(): void {
    const ends = this.#endsMs;
    const { slots } = this.#host;
    const nowMs = this.#clock.now();
    ends.push(nowMs);
    while ((ends.first as number) < nowMs - JOB_LIMITS.reserveMs) ends.shift();
    // Long tasks that began together also end together, but only once.
    if (ends.length <= 2 * slots || this.#asking || this.#closed) return;
    const upTo = Math.min(ends.length, slots * JOB_LIMITS.reservePerSlot, reservable(this.#job, this.#host));
    if (this.#waiting.length >= upTo / 4) return;
    this.#asking = true;
    this.#report({ type: 'reserve-wanted', host: this.#index, upTo }, () => (this.#asking = false));
  }

  /** Gives back what it has, and all that may still come. */
  close(): void {
    this.#closed = true;
    this.#giveBackIfDue();
  }

  /**
   * It asks the clock and does not rely on the timer: after a long pause, its tasks may have gone to another
   * host.
   */
  #mayKeep({ untilMs }: Waiting): boolean {
    return !this.#closed && fillsSlots(this.#job, this.#host) && this.#clock.now() < untilMs;
  }

  #giveBackIfDue(): void {
    this.#giveBackTimer?.cancel();
    const { first } = this.#waiting;
    if (!first) return;
    if (this.#mayKeep(first)) {
      this.#giveBackTimer = this.#clock.after(Math.ceil(first.untilMs - this.#clock.now()), () =>
        this.#giveBackIfDue(),
      );
      return;
    }
    const tasks = Array.from(this.#waiting, ({ task }) => task);
    this.#waiting.truncate(0);
    this.#report({ type: 'given-back', tasks });
  }
}
