import { constants } from 'node:os';
import type { Effect } from '../../lib/jobs/controller/inputs.ts';
import type { EndedJob, Job } from '../../lib/jobs/controller/state.ts';
import { type JobResult, STATUS } from '../../lib/jobs/events.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { type Deferred, deferred } from '../../lib/promises.ts';
import type { Census } from './census.ts';
import { DVM_LIMITS } from './limits.ts';
import type { Answers, Request } from './protocol.ts';
import { type Site, stateOf } from './site.ts';
import { statusOf } from './status.ts';

type DeskRequest = Exclude<Request, { type: 'hold' }>;

/** Answers clients' calls. A rejection's message is for the user. */
export class Desk {
  readonly #site: Site;
  readonly #census: Census;
  /** By job. */
  readonly #awaited = new Map<number, Deferred<JobResult>>();

  constructor(site: Site, census: Census) {
    this.#site = site;
    this.#census = census;
  }

  async answer(request: DeskRequest): Promise<Answers[DeskRequest['type']]> {
    const { daemon, jobs } = this.#site;
    switch (request.type) {
      case 'status':
        return statusOf(this.#site, await this.#census.ask('vitals', daemon.view.members));
      case 'logs': {
        const daemons = request.daemons ?? daemon.view.members;
        const logs = await this.#census.ask('log', daemons);
        return daemons.map((each) => ({ daemon: each, lines: logs.get(each) ?? null }));
      }
      case 'describe':
        return jobs.client.describe(request.daemon);
      case 'find': {
        const job = await this.#find(request.job);
        return { token: job.token, size: 'result' in job ? job.result.size : job.size - job.skipped };
      }
      case 'wait':
        return this.#resultOf(await this.#find(request.job));
      case 'kill':
        return this.#kill(await this.#find(request.job), request.signal);
      case 'signal':
        if ('result' in (await this.#find(request.job))) throw new Error(`job ${request.job} has ended`);
        await jobs.put({ type: 'signal', job: request.job, name: request.signal, rank: null });
        return null;
      case 'drain':
        await jobs.put({ type: 'drain', daemons: request.daemons, preempts: request.preempts });
        return null;
      case 'sync':
        await jobs.put({ type: 'tick' });
        return null;
      case 'stop':
        void jobs.put({ type: 'stop', signal: 'SIGTERM' });
        return null;
    }
  }

  effect(effect: Effect): void {
    if (effect.type !== 'event' || effect.event.type !== 'job-end') return;
    const { type: _type, ...result } = effect.event;
    this.#awaited.get(result.job)?.resolve(result);
    this.#awaited.delete(result.job);
  }

  /** The client may have its number from a daemon that is further along the log than this one. */
  async #find(id: number): Promise<Job | EndedJob> {
    if (id >= stateOf(this.#site).nextJob) await this.#site.jobs.put({ type: 'tick' });
    const { jobs, ended, nextJob } = stateOf(this.#site);
    const found = jobs.find((job) => job.id === id) ?? ended.find(({ result }) => result.job === id);
    if (found) return found;
    if (id === 0 || id >= nextJob) throw new Error(`there is no job ${id}: see radixctl status`);
    throw new Error(`job ${id} ended too long ago: the DVM keeps the last ${JOB_LIMITS.keptResults} results`);
  }

  async #resultOf(job: Job | EndedJob): Promise<JobResult> {
    if ('result' in job) return job.result;
    if (job.over) return this.#resultOf(await this.#find(job.id));
    const awaited = this.#awaited.get(job.id) ?? deferred();
    this.#awaited.set(job.id, awaited);
    return awaited.promise;
  }

  /** A job cannot end while its output waits for a reader, so in time it is ended regardless. */
  async #kill(job: Job | EndedJob, signal: string): Promise<JobResult> {
    if ('result' in job) return job.result;
    const number = constants.signals[signal as NodeJS.Signals] as number | undefined;
    if (number === undefined) throw new Error(`${signal} is not a signal`);
    const cancellation = {
      status: STATUS.signalBase + number,
      message: 'the job was killed with radixctl kill',
    };
    const cancel = (name: string): void =>
      void this.#site.jobs.put({ type: 'cancel', job: job.id, signal: name, ...cancellation });
    cancel(signal);
    const limit = setTimeout(cancel, job.spec.policy.graceMs + DVM_LIMITS.lastOutputMs, 'SIGKILL').unref();
    return this.#resultOf(job).finally(() => clearTimeout(limit));
  }
}
