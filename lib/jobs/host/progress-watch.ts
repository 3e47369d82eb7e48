import type { Timer } from '../../runtime.ts';
import { isHeldUp } from '../controller/hangs.ts';
import { isAtWork } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { AttemptId } from '../events.ts';
import { INSPECTION_LIMITS } from '../inspection/limits.ts';
import type { JobClock } from '../overlay.ts';
import type { JobRunner } from './machine.ts';
import type { SendReport } from './reporter.ts';

export interface ProgressContext {
  readonly job: Job;
  readonly hostIndex: number;
  readonly clock: JobClock;
  readonly runner: Pick<JobRunner, 'lastBeat'>;
  readonly report: SendReport;
  /** The attempts that have yet to make their last report. */
  attempts(): Iterable<{ readonly id: AttemptId; readonly hasExited: boolean }>;
  /** Whether this host has kept its ranks from getting on, at any time since this one on its clock. */
  hasHeldRanks(sinceMs: number): boolean;
}

interface Heartbeat {
  readonly stamp: number;
  readonly silentMs: number;
}

/**
 * Watches one host's ranks for a job that has a hang timeout. It only reports: controller/hangs.ts decides.
 *
 * Silence is counted in looks and not by the clock, so that time in which this process stood still does not count.
 */
export class ProgressWatch {
  readonly #context: ProgressContext;
  readonly #timeoutMs: number;
  readonly #periodMs: number;
  #timer: Timer;
  #lookedMs: number;
  #hasStirred = false;
  /** Since any rank here began, wrote, beat or ended. */
  #silentMs = 0;
  #undisturbedMs = Infinity;
  /** Of the attempts that have beaten. */
  readonly #heartbeats = new WeakMap<AttemptId, Heartbeat>();
  #pardons: number;
  #told = { round: -1, isQuiet: false, isOverdue: false };

  constructor(context: ProgressContext) {
    const { looksPerHangTimeout, maxLookMs } = INSPECTION_LIMITS;
    this.#context = context;
    this.#timeoutMs = context.job.spec.policy.hangTimeoutMs;
    this.#periodMs = Math.ceil(Math.min(this.#timeoutMs / looksPerHangTimeout, maxLookMs));
    this.#pardons = context.job.watch?.pardons ?? 0;
    this.#lookedMs = context.clock.now();
    this.#timer = this.#lookLater();
  }

  /** A rank has begun, written or ended. */
  stirred(): void {
    this.#hasStirred = true;
  }

  jobChanged(): void {
    const { job, hostIndex } = this.#context;
    const isAsked = job.watch?.awaiting?.includes(hostIndex) === true && job.watch.round !== this.#told.round;
    // A suspension or an outage may be over by the next look.
    if (isAsked || isHeldUp(job)) this.#look(0, isAsked);
  }

  close(): void {
    this.#timer.cancel();
  }

  #lookLater(): Timer {
    return this.#context.clock.after(this.#periodMs, () => {
      this.#timer = this.#lookLater();
      this.#look(this.#periodMs, false);
    });
  }

  /** What has happened since the last look counts as happening at the end of a whole period. */
  #look(passedMs: number, isAsked: boolean): void {
    const { job, clock, runner } = this.#context;
    const isDisturbed = this.#context.hasHeldRanks(this.#lookedMs);
    const isPardoned = isDisturbed || isHeldUp(job) || job.watch?.pardons !== this.#pardons;
    this.#undisturbedMs = isDisturbed ? 0 : this.#undisturbedMs + passedMs;
    const overdue: AttemptId[] = [];
    this.#hasStirred ||= isPardoned;
    for (const { id, hasExited } of this.#context.attempts()) {
      // One that has exited waits only for its output to be taken.
      this.#hasStirred ||= hasExited;
      const stamp = hasExited ? null : runner.lastBeat(id);
      if (stamp === null) continue;
      const last = this.#heartbeats.get(id);
      const hasBeaten = last?.stamp !== stamp;
      const silentMs = hasBeaten || isPardoned ? passedMs - this.#periodMs : last.silentMs + passedMs;
      this.#heartbeats.set(id, { stamp, silentMs });
      this.#hasStirred ||= hasBeaten;
      if (silentMs >= this.#timeoutMs && isAtWork(job, id)) overdue.push(id);
    }
    this.#silentMs = this.#hasStirred ? passedMs - this.#periodMs : this.#silentMs + passedMs;
    this.#hasStirred = false;
    this.#lookedMs = clock.now();
    this.#pardons = job.watch?.pardons ?? 0;
    this.#tell(overdue, isAsked);
  }

  #tell(overdue: AttemptId[], isAsked: boolean): void {
    const { job, hostIndex: host, report } = this.#context;
    if (!job.watch || (job.watch.awaiting && !isAsked)) return;
    const { round } = job.watch;
    const [isQuiet, isOverdue] = [this.#silentMs >= this.#timeoutMs, overdue.length > 0];
    const told = this.#told.round === round ? this.#told : { isQuiet: false, isOverdue: false };
    if (!isAsked && (told.isQuiet || !isQuiet) && (told.isOverdue || !isOverdue)) return;
    this.#told = { round, isQuiet: isQuiet || told.isQuiet, isOverdue: isOverdue || told.isOverdue };
    const wasDisturbed = this.#undisturbedMs < this.#timeoutMs;
    report({ type: 'progress', host, round, isQuiet, overdue, wasDisturbed });
  }
}
