import type { ControllerState, Job } from './state.ts';

interface Deadline {
  readonly atMs: number;
  readonly job: Job;
}

const indexes = new WeakMap<Readonly<ControllerState>, JobIndex>();

/** The index is no part of the state, and is never sent. Each daemon builds its own when it first needs it. */
export function jobsOf(state: Readonly<ControllerState>): JobIndex {
  const index = indexes.get(state) ?? new JobIndex(state.jobs);
  indexes.set(state, index);
  return index;
}

/** Finds the jobs that an input concerns without a walk through the queue, which may hold thousands. */
export class JobIndex {
  /** The state's own list, in order of id. */
  readonly #jobs: Job[];
  readonly #byId = new Map<number, Job>();
  readonly #byToken = new Map<string, Job>();
  #running: readonly Job[] = [];
  #weightBytes = 0;
  /** Soonest first. */
  readonly #deadlines: Deadline[] = [];
  readonly #deadlineOf = new Map<Job, number>();

  constructor(jobs: Job[]) {
    this.#jobs = jobs;
    for (const job of jobs) this.refile(job);
  }

  /** The jobs that are not queued, oldest first. The list is replaced and never changed, so it can be walked. */
  get running(): readonly Job[] {
    return this.#running;
  }

  get weightBytes(): number {
    return this.#weightBytes;
  }

  get queueLength(): number {
    return this.#jobs.length - this.#running.length;
  }

  /** Only running jobs can come before it in the list. */
  get firstQueued(): Job | undefined {
    return this.#jobs.find((job) => job.queue !== null);
  }

  /** When time alone can next change a job, or Infinity. */
  get wakeMs(): number {
    return this.#deadlines[0]?.atMs ?? Infinity;
  }

  withId(id: number): Job | undefined {
    return this.#byId.get(id);
  }

  withToken(token: string): Job | undefined {
    return this.#byToken.get(token);
  }

  /** The jobs whose `wakeMs` has come, oldest first. */
  dueAt(nowMs: number): Job[] {
    const due = this.#deadlines.slice(
      0,
      countWhile(this.#deadlines, ({ atMs }) => atMs <= nowMs),
    );
    return due.map(({ job }) => job).sort((a, b) => a.id - b.id);
  }

  add(job: Job): void {
    this.#jobs.push(job);
    this.refile(job);
  }

  /** Call it after each change to a job. One that is over leaves the state's list here. */
  refile(job: Job): void {
    this.#weightBytes += job.weightBytes * (Number(!job.over) - Number(this.#byId.has(job.id)));
    this.#setDeadline(job, job.over ? null : job.wakeMs);
    const isOlder = ({ id }: Job): boolean => id < job.id;
    const at = countWhile(this.#running, isOlder);
    const [wasRunning, isRunning] = [this.#running[at] === job, job.queue === null && !job.over];
    if (isRunning && !wasRunning) this.#running = this.#running.toSpliced(at, 0, job);
    else if (wasRunning && !isRunning) this.#running = this.#running.toSpliced(at, 1);
    if (!job.over) {
      this.#byId.set(job.id, job);
      this.#byToken.set(job.token, job);
    } else if (this.#byId.delete(job.id)) {
      this.#byToken.delete(job.token);
      this.#jobs.splice(countWhile(this.#jobs, isOlder), 1);
    }
  }

  #setDeadline(job: Job, atMs: number | null): void {
    const before = this.#deadlineOf.get(job) ?? null;
    if (before === atMs) return;
    const placeOf = (ms: number): number =>
      countWhile(this.#deadlines, (other) => other.atMs < ms || (other.atMs === ms && other.job.id < job.id));
    if (before !== null) this.#deadlines.splice(placeOf(before), 1);
    this.#deadlineOf.delete(job);
    if (atMs === null) return;
    this.#deadlines.splice(placeOf(atMs), 0, { atMs, job });
    this.#deadlineOf.set(job, atMs);
  }
}

/** A binary search. The items for which `holds` is true must all come first. */
function countWhile<T>(items: readonly T[], holds: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}
