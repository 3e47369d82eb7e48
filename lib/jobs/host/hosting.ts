import type { Timer } from '../../runtime.ts';
import { peerOf } from '../controller/dynamic/worlds.ts';
import type { Effect } from '../controller/effects.ts';
import type { Job } from '../controller/state.ts';
import { isSameDaemon } from '../daemon-id.ts';
import type { JobEvent } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import type { News } from '../wire/dynamic.ts';
import { type HostContext, HostedJob } from './hosted-job.ts';

/** The jobs that have this daemon among their hosts. */
export class JobHosting {
  readonly #context: HostContext;
  readonly #lease: HostContext['lease'];
  readonly #jobs = new Map<number, { readonly job: Job; readonly hosted: HostedJob }>();
  #leaving: { readonly left: Promise<void>; check(): void } | undefined;

  constructor(context: HostContext) {
    this.#context = context;
    this.#lease = context.lease;
  }

  job(id: number): HostedJob | undefined {
    return this.#jobs.get(id)?.hosted;
  }

  effect(effect: Effect): void {
    const { overlay, machine } = this.#context;
    if (effect.type === 'changed') this.jobChanged(effect.job);
    else if (effect.type === 'signal') this.job(effect.job.id)?.signal(effect.name, effect.rank);
    else if (effect.type === 'event') this.#event(effect.job, effect.event);
    else if (effect.type === 'news') this.#spread(effect.news);
    else if (effect.type === 'crash' && effect.daemon === overlay.self.daemon) machine.crash();
  }

  jobChanged(job: Job): void {
    if (job.over) return this.#drop(job.id);
    if (job.breakdown) {
      this.#drop(job.id);
      const { overlay, writer } = this.#context;
      const host = job.hosts.findIndex((each) => isSameDaemon(each, overlay.self));
      if (job.breakdown.awaiting.includes(host)) writer.put({ type: 'cleared', job: job.id, host });
      return;
    }
    if (!this.#jobs.has(job.id)) {
      const id = this.#context.overlay.self;
      const index = job.hosts.findIndex((host) => isSameDaemon(host, id));
      if (index < 0) return;
      const hosted = new HostedJob(this.#context, job, index);
      this.#jobs.set(job.id, { job, hosted });
      this.#lease.setNeeded(true);
      // This job was submitted after the preemption was logged, so it must be logged again.
      if (this.#leaving) this.#announceLeaving();
    }
    this.job(job.id)?.jobChanged();
  }

  /** Called after each input, since one that frees a slot may have no `changed` effect. */
  applied(): void {
    this.#leaving?.check();
  }

  resend(daemon: number): void {
    for (const { hosted } of this.#jobs.values()) hosted.resend(daemon);
  }

  resendWorlds(daemon: number): void {
    for (const { hosted } of this.#jobs.values()) hosted.world.resend(daemon);
  }

  /** Resolves once the ranks have used their grace time and their output is taken, or that took too long. */
  preempt(): Promise<void> {
    if (this.#leaving) return this.#leaving.left;
    let announced = false;
    let check = (): void => {};
    const graceMs = Math.max(0, ...[...this.#jobs.values()].map(({ job }) => job.spec.policy.graceMs));
    const left = new Promise<void>((resolve) => {
      const timer: Timer = this.#context.overlay.clock.after(graceMs + JOB_LIMITS.preemptDrainMs, resolve);
      check = () => {
        if (!announced || ![...this.#jobs.values()].every(({ hosted }) => hosted.isIdle)) return;
        timer.cancel();
        resolve();
      };
    });
    this.#leaving = { left, check };
    this.#announceLeaving(() => {
      announced = true;
      check();
    });
    return left;
  }

  dropAll(): void {
    for (const id of this.#jobs.keys()) this.#drop(id);
    this.#lease.release();
  }

  #event(job: Job, event: JobEvent): void {
    this.job(job.id)?.world.event(event);
    if (event.type === 'rank-exit') this.#spread({ type: 'ended', peer: peerOf(job, event.rank) });
    else if (event.type === 'job-end') this.#spread({ type: 'ranks-gone', job: job.id });
  }

  #spread(news: News): void {
    for (const { hosted } of this.#jobs.values()) hosted.world.news(news);
  }

  #announceLeaving(delivered?: () => void): void {
    const { writer, overlay } = this.#context;
    for (const { hosted } of this.#jobs.values()) hosted.leave();
    writer.put({ type: 'preempted', ...overlay.self }, delivered);
  }

  #drop(id: number): void {
    this.job(id)?.close();
    if (this.#jobs.delete(id)) this.#lease.setNeeded(this.#jobs.size > 0);
  }
}
