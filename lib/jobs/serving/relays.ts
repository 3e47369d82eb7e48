import type { Timer } from '../../runtime.ts';
import type { LocalJobHandle } from '../client/handle.ts';
import type { Effect } from '../controller/effects.ts';
import { jobsOf } from '../controller/job-index.ts';
import { fit } from '../controller/sharing/fit.ts';
import { openHosts } from '../controller/sharing/pool.ts';
import type { EndedJob, Job } from '../controller/state.ts';
import { type DaemonId, isSameDaemon } from '../daemon-id.ts';
import { isAlive } from '../overlay.ts';
import { checkSpec } from '../spec/check.ts';
import type { JobSpec } from '../spec/spec.ts';
import { OutputBacklog } from './backlog.ts';
import { type ServingContext, stateOf } from './context.ts';
import type { EventHistory } from './history.ts';
import { DVM_LIMITS } from './limits.ts';
import { type JobFollower, JobRelay, sendBacklog } from './relay.ts';

type RelayContext = Pick<ServingContext, 'overlay' | 'jobs' | 'clock'>;

/**
 * The relays of the jobs whose output comes to this daemon, and the backlogs of those that have ended. A job has its
 * relay on one daemon at a time, and is known by its token, which its owner chose.
 */
export class JobRelays {
  readonly #context: RelayContext;
  readonly #history: Pick<EventHistory, 'eventsOf'>;
  readonly #running = new Map<string, JobRelay>();
  readonly #ended = new Map<string, Pick<JobRelay, 'backlog' | 'detached'>>();
  #endedCost = 0;
  #adoption: Timer | undefined;

  constructor(context: RelayContext, history: Pick<EventHistory, 'eventsOf'>) {
    this.#context = context;
    this.#history = history;
  }

  get(token: string): JobRelay | undefined {
    return this.#running.get(token);
  }

  /** Of a job whose output comes to this daemon, or came to it last. */
  backlogOf(token: string): OutputBacklog | undefined {
    return (this.#running.get(token) ?? this.#ended.get(token))?.backlog;
  }

  /** Submits a job, or takes one up again if `sent` is null. Throws for a spec that is malformed or cannot run. */
  own(token: string, sent: unknown, owner: JobFollower): LocalJobHandle {
    const { client } = this.#context.jobs;
    const spec = sent === null ? null : this.#admit(sent);
    const job = jobsOf(stateOf(this.#context)).withToken(token);
    const detached = (spec ?? job?.spec)?.sharing?.detached ?? false;
    const relay = this.#running.get(token) ?? this.#newRelay(token, detached, !spec || job !== undefined);
    const handle = relay.connect(
      (listener) => (spec ? client.submit(spec, listener, token) : client.attach(token, listener)),
      owner,
    );
    this.#running.set(token, relay);
    this.#replay(token, owner);
    return handle;
  }

  read(token: string, reader: JobFollower, hasCaughtUp = false): void {
    const state = stateOf(this.#context);
    const job = jobsOf(state).withToken(token);
    const relay = this.#running.get(token) ?? (job && isOrphan(job) ? this.#adopt(job) : undefined);
    if (relay) {
      this.#replay(token, reader);
      return relay.addReader(reader);
    }
    if (job) {
      const address = job.client.state === 'attached' ? this.#addressOf(job.client) : null;
      return reader.tell({ type: 'moved', address });
    }
    const over = state.ended.find((each) => each.token === token);
    if (over) this.#readEnded(over, reader);
    else if (hasCaughtUp) reader.tell({ type: 'failed', message: 'the DVM no longer knows the job' });
    // The reader may have the token from a daemon that is further along the log.
    else void this.#context.jobs.confirm().then(() => reader.isThere && this.read(token, reader, true));
  }

  effect(effect: Effect): void {
    if (effect.type === 'attached') {
      const relay = this.#running.get(effect.token);
      if (this.#isSelf(effect.client)) return relay?.attached();
      // If this daemon's own attachment is still on its way, it will take the job back.
      if (!relay || relay.isAttaching) return;
      relay.release(this.#addressOf(effect.client));
      this.#running.delete(effect.token);
    } else if (effect.type === 'event' && !['job-end', 'hosts-wanted'].includes(effect.event.type)) {
      this.#running.get(effect.job.token)?.forward(effect.event);
    }
  }

  /** A detached job whose relay has died would stall once its hosts' buffers fill, so the root becomes its relay. */
  adoptOrphansSoon(): void {
    const { overlay, jobs, clock } = this.#context;
    this.#adoption?.cancel();
    this.#adoption = clock.after(DVM_LIMITS.adoptMs, () => {
      if (overlay.view.root !== overlay.self.daemon) return;
      for (const job of jobs.state?.jobs ?? [])
        if (isOrphan(job) && !this.#running.has(job.token)) this.#adopt(job);
    });
  }

  close(): void {
    this.#adoption?.cancel();
    for (const relay of this.#running.values()) relay.release(null);
    this.#running.clear();
  }

  #admit(spec: unknown): JobSpec {
    checkSpec(spec);
    if (!spec.sharing) throw new Error('a job on a DVM must say how it shares the hosts');
    // A trial placement: if it throws, it does so here, and not in the controller of every daemon.
    fit(spec, spec.sharing, openHosts(stateOf(this.#context)), new Map());
    return spec;
  }

  #adopt({ token }: Job): JobRelay {
    const relay = this.#newRelay(token, true, true);
    relay.connect((listener) => this.#context.jobs.client.attach(token, listener));
    this.#running.set(token, relay);
    return relay;
  }

  #newRelay(token: string, detached: boolean, lacksStart: boolean): JobRelay {
    const backlog = new OutputBacklog(lacksStart);
    return new JobRelay(this.#context.clock, backlog, detached, () => {
      this.#running.delete(token);
      if (this.#ended.has(token)) return;
      this.#ended.set(token, { backlog, detached });
      this.#endedCost += backlog.cost;
      this.#trim();
    });
  }

  /** The backlogs of detached jobs are dropped last, because the owners of the others have seen their output. */
  #trim(): void {
    for (const evenDetached of [false, true]) {
      for (const [token, { backlog, detached }] of this.#ended) {
        const fits =
          this.#ended.size <= DVM_LIMITS.endedBacklogs && this.#endedCost <= DVM_LIMITS.endedBacklogBytes;
        if (fits) return;
        if (detached && !evenDetached) continue;
        this.#ended.delete(token);
        this.#endedCost -= backlog.cost;
      }
    }
  }

  #readEnded({ token, client, result }: EndedJob, reader: JobFollower): void {
    const address = client && !this.#isSelf(client) ? this.#addressOf(client) : null;
    if (address !== null) return reader.tell({ type: 'moved', address });
    this.#replay(token, reader);
    sendBacklog(reader, this.#ended.get(token)?.backlog ?? new OutputBacklog(true));
    reader.tell({ type: 'ended', result });
  }

  #replay(token: string, follower: JobFollower): void {
    const events = this.#history.eventsOf(token);
    const { jobs } = stateOf(this.#context);
    const job = jobsOf(stateOf(this.#context)).withToken(token);
    // This daemon may have joined since the job was submitted, and a client must learn the job's number.
    if (job && !events.some((event) => 'job' in event)) {
      const ahead = jobs.filter(({ queue, id }) => queue && id < job.id).length;
      events.unshift(
        job.queue
          ? { type: 'job-queued', job: job.id, ahead }
          : { type: 'job-start', job: job.id, size: job.size - job.skipped },
      );
    }
    if (events.length > 0) follower.tell({ type: 'job-events', events });
  }

  #isSelf(id: DaemonId): boolean {
    return isSameDaemon(id, this.#context.overlay.self);
  }

  #addressOf(id: DaemonId): string | null {
    const { overlay } = this.#context;
    return isAlive(overlay, id) ? overlay.addressOf(id.daemon) : null;
  }
}

/** Whether the job is detached, and no daemon takes its output. */
function isOrphan({ client, spec }: Job): boolean {
  return client.state === 'away' && spec.sharing?.detached === true;
}
