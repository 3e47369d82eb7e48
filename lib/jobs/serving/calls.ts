import { type Deferred, deferred } from '../../promises.ts';
import type { Timer } from '../../runtime.ts';
import type { Effect } from '../controller/effects.ts';
import { jobsOf } from '../controller/job-index.ts';
import type { EndedJob, Job } from '../controller/state.ts';
import { type JobResult, STATUS } from '../events.ts';
import { JOB_LIMITS } from '../limits.ts';
import { type ServingContext, stateOf } from './context.ts';
import { DVM_LIMITS } from './limits.ts';
import type { Answers } from './protocol.ts';
import type { DaemonQueries } from './queries.ts';
import { statusOf } from './status.ts';
import type { Request } from './to-dvm.ts';

/** `hold` concerns one connection, so the session answers it. */
export type HandledRequest = Exclude<Request, { type: 'hold' }>;

/** Answers clients' calls. A rejection's message is for the user. */
export class CallHandler {
  readonly #context: ServingContext;
  readonly #queries: Pick<DaemonQueries, 'ask'>;
  /** The results that clients wait for, by job. */
  readonly #awaited = new Map<number, Deferred<JobResult>>();
  readonly #killTimers = new Set<Timer>();

  constructor(context: ServingContext, queries: Pick<DaemonQueries, 'ask'>) {
    this.#context = context;
    this.#queries = queries;
  }

  async answer(request: HandledRequest): Promise<Answers[HandledRequest['type']]> {
    const { overlay, jobs } = this.#context;
    switch (request.type) {
      case 'status': {
        const asked = request.ranks ? jobsOf(stateOf(this.#context)).running : [];
        const [vitals, ranks] = await Promise.all([
          this.#queries.ask('vitals', overlay.view.members),
          Promise.all(asked.map(async (job) => [job.id, await jobs.rankStates(job)] as const)),
        ]);
        return statusOf(this.#context, vitals, request.ranks ? new Map(ranks) : undefined);
      }
      case 'logs': {
        const daemons = request.daemons ?? overlay.view.members;
        const logs = await this.#queries.ask('log', daemons);
        return daemons.map((each) => ({ daemon: each, lines: logs.get(each) ?? null }));
      }
      case 'describe':
        return jobs.client.describe(request.daemon);
      case 'find': {
        const job = await this.#find(request.job);
        return { token: job.token, size: 'result' in job ? job.result.size : job.size - job.skipped };
      }
      case 'wait':
        return this.#confirmed(await this.#resultOf(await this.#find(request.job)));
      case 'kill':
        return this.#confirmed(await this.#kill(await this.#find(request.job), request.signal));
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

  close(): void {
    for (const timer of this.#killTimers) timer.cancel();
  }

  /** The client may have the job's number from a daemon that is further along the log, so this one catches up first. */
  async #find(id: number): Promise<Job | EndedJob> {
    if (id >= stateOf(this.#context).nextJob) await this.#context.jobs.confirm();
    const state = stateOf(this.#context);
    const found = jobsOf(state).withId(id) ?? state.ended.find(({ result }) => result.job === id);
    if (found) return found;
    if (id === 0 || id >= state.nextJob) throw new Error(`there is no job ${id}: see radixctl status`);
    throw new Error(
      `the DVM no longer knows job ${id}: it ended too long ago, as only the last ${JOB_LIMITS.keptResults} results are kept, or was lost with all daemons that knew it`,
    );
  }

  async #confirmed(result: JobResult): Promise<JobResult> {
    await this.#context.jobs.confirm();
    return result;
  }

  async #resultOf(job: Job | EndedJob): Promise<JobResult> {
    if ('result' in job) return job.result;
    if (job.over) return this.#resultOf(await this.#find(job.id));
    const awaited = this.#awaited.get(job.id) ?? deferred();
    this.#awaited.set(job.id, awaited);
    return awaited.promise;
  }

  /** A job cannot end while its output waits for a reader, so SIGKILL follows, which ends it regardless. */
  async #kill(job: Job | EndedJob, signal: string): Promise<JobResult> {
    if ('result' in job) return job.result;
    const number = this.#context.machine.signalNumber(signal);
    if (number === undefined) throw new Error(`${signal} is not a signal`);
    const cancellation = {
      status: STATUS.signalBase + number,
      message: 'the job was killed with radixctl kill',
    };
    const cancel = (name: string): void =>
      void this.#context.jobs.put({ type: 'cancel', job: job.id, signal: name, ...cancellation });
    cancel(signal);
    const waitMs = job.spec.policy.graceMs + DVM_LIMITS.lastOutputMs;
    const timer = this.#context.clock.after(waitMs, () => cancel('SIGKILL'));
    this.#killTimers.add(timer);
    try {
      return await this.#resultOf(job);
    } finally {
      timer.cancel();
      this.#killTimers.delete(timer);
    }
  }
}
