// Lets radixctl look at a job that is not on a DVM. The launcher answers as a DVM with that one job would.

import { deferred } from '../../promises.ts';
import type { Connection, ConnectionListener, Logger } from '../../runtime.ts';
import type { JobListener } from '../client/handle.ts';
import type { Effect } from '../controller/effects.ts';
import type { Host, Job } from '../controller/state.ts';
import { type JobResult, type OutputChunk, STATUS } from '../events.ts';
import type { Overlay } from '../overlay.ts';
import { OutputBacklog } from './backlog.ts';
import type { HandledRequest } from './calls.ts';
import type { ServedJobs, ServingClock } from './context.ts';
import { EventHistory } from './history.ts';
import type { Answers, DvmStatus, HostStatus } from './protocol.ts';
import { type JobFollower, JobRelay, sendBacklog } from './relay.ts';
import { SessionList } from './sessions.ts';
import { jobStatusOf } from './status.ts';

export interface LaunchContext {
  readonly overlay: Pick<Overlay, 'view' | 'repairBoundMs' | 'outageMs'>;
  readonly jobs: Pick<ServedJobs, 'timeMs' | 'put' | 'rankStates'> & {
    observe(observer: (effect: Effect) => void): unknown;
  };
  readonly clock: ServingClock;
  readonly log: Logger;
  readonly launcher: NonNullable<DvmStatus['launcher']> & { readonly address: string };
  /** Undefined for a name that is no signal on this system. */
  signalNumber(name: string): number | undefined;
  /** Ends the job as a signal to the launcher would, but with this status and message. */
  cancel(signal: string, verdict: Pick<JobResult, 'status' | 'message'>): void;
}

/** Make it before the job is submitted, so that it misses no event. */
export class LaunchServer {
  readonly backlog = new OutputBacklog(false);
  readonly #context: LaunchContext;
  readonly #history: EventHistory;
  readonly #sessions: SessionList;
  readonly #relay: JobRelay;
  readonly #started = deferred<Job>();
  readonly #ended = deferred<JobResult>();
  #listener: JobListener | undefined;
  #result: JobResult | undefined;

  constructor(context: LaunchContext) {
    const { clock, jobs } = context;
    this.#context = context;
    this.#history = new EventHistory(clock);
    this.#relay = new JobRelay(clock, this.backlog, true, () => {});
    this.#relay.connect((listener) => {
      this.#listener = listener;
      return { result: this.#ended.promise, giveUp: () => Promise.resolve() };
    });
    // What a launcher knows needs no confirming, since no other daemon can take its place.
    const confirmed = { put: jobs.put.bind(jobs), confirm: () => Promise.resolve() };
    this.#sessions = new SessionList(
      { clock, log: context.log, jobs: confirmed },
      {
        isIsolated: () => false,
        calls: { answer: (request) => this.#answer(request) },
        history: this.#history,
        relays: {
          get: () => this.#relay,
          read: (token, reader) => this.#read(token, reader),
          own() {
            throw new Error('this is the contact file of one job, and not of a DVM');
          },
        },
      },
    );
    jobs.observe((effect) => {
      if (effect.type !== 'event' || effect.event.type === 'job-end') return;
      this.#started.resolve(effect.job);
      this.#history.addOfJob(effect);
      if (effect.event.type !== 'hosts-wanted') this.#relay.forward(effect.event);
    });
  }

  accept(connection: Connection): ConnectionListener {
    const { overlay, launcher } = this.#context;
    const { epoch, failed } = overlay.view;
    const members = [{ daemon: 0, address: launcher.address }];
    const roster = { isolated: false, stopping: false, epoch, failed, members, hosts: [] };
    const session = this.#sessions.accept(connection);
    this.#sessions.welcome(session, {
      daemon: 0,
      silenceMs: overlay.repairBoundMs,
      outageMs: overlay.outageMs,
      roster,
    });
    return session;
  }

  /** Resolves once those who are attached have written it out. */
  output(chunks: readonly OutputChunk[]): void | Promise<void> {
    return this.#listener?.output(chunks);
  }

  /** Give it the launcher's last word, which may differ from the job's own. */
  end(result: JobResult): void {
    this.#result = result;
    this.#ended.resolve(result);
  }

  close(): void {
    this.#sessions.hangUp();
  }

  #read(token: string, reader: JobFollower): void {
    reader.tell({ type: 'job-events', events: this.#history.eventsOf(token) });
    if (!this.#result) return this.#relay.addReader(reader);
    sendBacklog(reader, this.backlog);
    reader.tell({ type: 'ended', result: this.#result });
  }

  async #answer(request: HandledRequest): Promise<Answers[HandledRequest['type']]> {
    const job = await this.#started.promise;
    if ('job' in request && request.job !== job.id)
      throw new Error(`there is no job ${request.job}: this launcher's only job is ${job.id}`);
    switch (request.type) {
      case 'status':
        return this.#status(job, request.ranks === true);
      case 'find':
        return { token: job.token, size: job.size - job.skipped };
      case 'wait':
        return this.#ended.promise;
      case 'kill':
        this.#kill(request.signal);
        return this.#ended.promise;
      case 'stop':
        this.#kill('SIGTERM');
        return null;
      case 'signal':
        if (job.over) throw new Error(`job ${job.id} has ended`);
        await this.#context.jobs.put({ type: 'signal', job: job.id, name: request.signal, rank: null });
        return null;
      default:
        throw new Error('that needs a DVM, and this is the contact file of one job');
    }
  }

  #kill(signal: string): void {
    const number = this.#context.signalNumber(signal);
    if (number === undefined) throw new Error(`${signal} is not a signal`);
    const verdict = { status: STATUS.signalBase + number, message: 'the job was killed with radixctl kill' };
    this.#context.cancel(signal, verdict);
  }

  async #status(job: Job, withRanks: boolean): Promise<DvmStatus> {
    const { overlay, jobs, launcher } = this.#context;
    const rankStates = withRanks ? await jobs.rankStates(job) : undefined;
    const latest = new Map(job.hosts.map((host) => [host.name, host]));
    return {
      launcher: { host: launcher.host, pid: launcher.pid },
      epoch: overlay.view.epoch,
      root: 0,
      radix: 0,
      strategy: '',
      stopping: false,
      isolated: false,
      hosts: Array.from(latest.values(), (host) => hostStatusOf(job, host)),
      jobs: [jobStatusOf(job, jobs.timeMs, rankStates)],
      ended: [],
      outcomes: {},
    };
  }
}

const HEALTH = { up: 'up', leaving: 'draining', down: 'down' } as const;

function hostStatusOf(job: Job, { daemon, name, state, slots, gpus = 0, active }: Host): HostStatus {
  return {
    daemon,
    host: name,
    health: HEALTH[state],
    cause: null,
    parent: null,
    address: null,
    pid: null,
    slots,
    usedSlots: active.length,
    gpus,
    usedGpus: active.length * job.spec.policy.gpusPerRank,
    vitals: null,
  };
}
