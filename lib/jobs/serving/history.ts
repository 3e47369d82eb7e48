import { Queue } from '../../queue.ts';
import type { Effect } from '../controller/effects.ts';
import type { JobEvent } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { commandOf } from '../text.ts';
import type { ServingClock } from './context.ts';
import { DVM_LIMITS } from './limits.ts';
import type { DvmEvent, TimedEvent } from './protocol.ts';

export type ReportEvent = Extract<JobEvent, { type: 'state-report' }>;

/** The latest events. Every daemon keeps them, so a client whose daemon dies can get what it missed from another. */
export class EventHistory {
  readonly #clock: Pick<ServingClock, 'wallTimeMs'>;
  readonly #latest = new Queue<TimedEvent>();
  /** Each job's events, by its token. */
  readonly #jobs = new Map<string, Queue<JobEvent>>();
  /** The tokens of the ended jobs among them, oldest first. */
  readonly #ended = new Queue<string>();
  #endedEvents = 0;
  readonly #watchers = new Set<(event: TimedEvent) => void>();

  constructor(clock: Pick<ServingClock, 'wallTimeMs'>) {
    this.#clock = clock;
  }

  get latest(): TimedEvent[] {
    return [...this.#latest];
  }

  /** The job's end is not among them, because a client must get that after its last output. */
  eventsOf(token: string): JobEvent[] {
    return [...(this.#jobs.get(token) ?? [])];
  }

  /** Where the job's ranks were at its latest hang or time limit. */
  lastReportOf(token: string): ReportEvent | undefined {
    return this.eventsOf(token).findLast((event) => event.type === 'state-report');
  }

  watch(watcher: (event: TimedEvent) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  add(event: DvmEvent): void {
    const timed = { time: this.#clock.wallTimeMs(), event };
    push(this.#latest, timed, DVM_LIMITS.latestEvents);
    for (const watcher of this.#watchers) watcher(timed);
  }

  addOfJob({ job, event }: Extract<Effect, { type: 'event' }>): void {
    if (event.type === 'hosts-wanted') return;
    const introduces = event.type === 'job-queued' || event.type === 'job-start';
    // A map can be very large, and the `rank-start` events tell the same, so it is left out of the DVM's events.
    if (event.type !== 'map')
      this.add({ ...event, job: job.id, ...(introduces && { command: commandOf(job.spec) }) });
    const events = this.#jobs.get(job.token) ?? new Queue();
    this.#jobs.set(job.token, events);
    if (event.type !== 'job-end') return push(events, event, DVM_LIMITS.jobEvents);

    this.#ended.push(job.token);
    this.#endedEvents += events.length;
    const isOverLimit = (): boolean =>
      this.#ended.length > JOB_LIMITS.keptResults || this.#endedEvents > DVM_LIMITS.endedJobEvents;
    for (const token of this.#ended.shiftWhile(isOverLimit)) {
      this.#endedEvents -= this.#jobs.get(token)?.length ?? 0;
      this.#jobs.delete(token);
    }
  }
}

function push<T>(queue: Queue<T>, item: T, most: number): void {
  queue.push(item);
  if (queue.length > most) queue.shift();
}
