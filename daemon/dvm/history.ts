import type { Effect } from '../../lib/jobs/controller/inputs.ts';
import type { JobEvent } from '../../lib/jobs/events.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { commandOf } from '../../lib/jobs/words.ts';
import { Queue } from '../../lib/queue.ts';
import { DVM_LIMITS } from './limits.ts';
import type { DvmEvent, TimedEvent } from './protocol.ts';

/** What has happened lately. Every daemon keeps it, so a client whose daemon dies misses nothing at the next. */
export class History {
  readonly #latest = new Queue<TimedEvent>();
  /** By token. */
  readonly #jobs = new Map<string, Queue<JobEvent>>();
  readonly #ended = new Queue<string>();
  #endedEvents = 0;
  readonly #watchers = new Set<(event: TimedEvent) => void>();

  get latest(): TimedEvent[] {
    return [...this.#latest];
  }

  /** Without the job's end, which a client gets after its last output. */
  eventsOf(token: string): JobEvent[] {
    return [...(this.#jobs.get(token) ?? [])];
  }

  watch(watcher: (event: TimedEvent) => void): () => void {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  add(event: DvmEvent): void {
    const timed = { time: Date.now(), event };
    push(this.#latest, timed, DVM_LIMITS.latestEvents);
    for (const watcher of this.#watchers) watcher(timed);
  }

  addOfJob({ job, event }: Extract<Effect, { type: 'event' }>): void {
    if (event.type === 'hosts-wanted') return;
    const introduces = event.type === 'job-queued' || event.type === 'job-start';
    // `rank-start` tells the same as the map, in events of a bounded size.
    if (event.type !== 'map')
      this.add({ ...event, job: job.id, ...(introduces && { command: commandOf(job.spec) }) });
    const events = this.#jobs.get(job.token) ?? new Queue();
    this.#jobs.set(job.token, events);
    if (event.type !== 'job-end') return push(events, event, DVM_LIMITS.jobEvents);

    this.#ended.push(job.token);
    this.#endedEvents += events.length;
    const isOver = (): boolean =>
      this.#ended.length > JOB_LIMITS.keptResults || this.#endedEvents > DVM_LIMITS.endedJobEvents;
    for (const token of this.#ended.shiftWhile(isOver)) {
      this.#endedEvents -= this.#jobs.get(token)?.length ?? 0;
      this.#jobs.delete(token);
    }
  }
}

function push<T>(queue: Queue<T>, item: T, most: number): void {
  queue.push(item);
  if (queue.length > most) queue.shift();
}
