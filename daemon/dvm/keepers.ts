import type { LocalJobHandle } from '../../lib/jobs/client.ts';
import type { Effect } from '../../lib/jobs/controller/inputs.ts';
import { fit } from '../../lib/jobs/controller/sharing/fit.ts';
import { openHosts } from '../../lib/jobs/controller/sharing/pool.ts';
import type { EndedJob, Job, Life } from '../../lib/jobs/controller/state.ts';
import type { JobSpec } from '../../lib/jobs/spec.ts';
import { Backlog } from './backlog.ts';
import type { History } from './history.ts';
import { type Follower, Keeper, sendBacklog } from './keeper.ts';
import { DVM_LIMITS } from './limits.ts';
import { isSelf, type Site, stateOf } from './site.ts';

/** The jobs whose output comes to this daemon, and the backlogs of those that have ended. All by token. */
export class Keepers {
  readonly #site: Site;
  readonly #history: History;
  readonly #running = new Map<string, Keeper>();
  readonly #ended = new Map<string, Pick<Keeper, 'backlog' | 'detached'>>();
  #endedCost = 0;
  #adoption: NodeJS.Timeout | undefined;

  constructor(site: Site, history: History) {
    this.#site = site;
    this.#history = history;
  }

  get(token: string): Keeper | undefined {
    return this.#running.get(token);
  }

  /** Throws for a spec that cannot run. */
  own(token: string, spec: JobSpec | null, owner: Follower): LocalJobHandle {
    const { client } = this.#site.jobs;
    const state = stateOf(this.#site);
    if (spec && !spec.sharing) throw new Error('a job on a DVM must say how it shares the hosts');
    // What would throw in every daemon's controller throws here first.
    if (spec?.sharing) fit(spec, spec.sharing, openHosts(state), new Map());
    const job = state.jobs.find((each) => each.token === token);
    const detached = (spec ?? job?.spec)?.sharing?.detached ?? false;
    const keeper = this.#running.get(token) ?? this.#newKeeper(token, detached, !spec || job !== undefined);
    const handle = keeper.connect(
      (listener) => (spec ? client.submit(spec, listener, token) : client.attach(token, listener)),
      owner,
    );
    this.#running.set(token, keeper);
    this.#replay(token, owner);
    return handle;
  }

  read(token: string, reader: Follower): void {
    const { jobs, ended } = stateOf(this.#site);
    const job = jobs.find((each) => each.token === token);
    const keeper = this.#running.get(token) ?? (job && isOrphan(job) ? this.#adopt(job) : undefined);
    if (keeper) {
      this.#replay(token, reader);
      return keeper.addReader(reader);
    }
    if (job) {
      const address = job.client.state === 'attached' ? this.#addressOf(job.client) : null;
      return reader.send({ type: 'moved', address });
    }
    const over = ended.find((each) => each.token === token);
    if (over) this.#readEnded(over, reader);
    else reader.send({ type: 'failed', message: 'the DVM no longer knows the job' });
  }

  effect(effect: Effect): void {
    if (effect.type === 'attached' && !isSelf(this.#site, effect.client)) {
      this.#running.get(effect.token)?.release(this.#addressOf(effect.client));
      this.#running.delete(effect.token);
    } else if (effect.type === 'event' && !['job-end', 'hosts-wanted'].includes(effect.event.type)) {
      this.#running.get(effect.job.token)?.tell(effect.event);
    }
  }

  /** Detached jobs may have lost the daemon that took their output. Without a new one they would stall. */
  adoptOrphansSoon(): void {
    clearTimeout(this.#adoption);
    this.#adoption = setTimeout(() => {
      const { daemon, jobs } = this.#site;
      if (daemon.view.root !== daemon.rank) return;
      for (const job of jobs.state?.jobs ?? [])
        if (isOrphan(job) && !this.#running.has(job.token)) this.#adopt(job);
    }, DVM_LIMITS.adoptMs);
  }

  close(): void {
    clearTimeout(this.#adoption);
    for (const keeper of this.#running.values()) keeper.release(null);
    this.#running.clear();
  }

  #adopt({ token }: Job): Keeper {
    const keeper = this.#newKeeper(token, true, true);
    keeper.connect((listener) => this.#site.jobs.client.attach(token, listener));
    this.#running.set(token, keeper);
    return keeper;
  }

  #newKeeper(token: string, detached: boolean, lacksStart: boolean): Keeper {
    const backlog = new Backlog(lacksStart);
    return new Keeper(backlog, detached, () => {
      this.#running.delete(token);
      if (this.#ended.has(token)) return;
      this.#ended.set(token, { backlog, detached });
      this.#endedCost += backlog.cost;
      this.#trim();
    });
  }

  /** A job with a client has shown its output already, so its backlog goes first. */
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

  #readEnded({ token, client, result }: EndedJob, reader: Follower): void {
    const address = client && !isSelf(this.#site, client) ? this.#addressOf(client) : null;
    if (address !== null) return reader.send({ type: 'moved', address });
    this.#replay(token, reader);
    sendBacklog(reader, this.#ended.get(token)?.backlog ?? new Backlog(true));
    reader.send({ type: 'ended', result });
  }

  #replay(token: string, follower: Follower): void {
    const events = this.#history.eventsOf(token);
    if (events.length > 0) follower.send({ type: 'job-events', events });
  }

  #addressOf({ daemon, incarnation }: Life): string | null {
    const peer = this.#site.daemon.peer(daemon);
    return peer?.incarnation === incarnation ? peer.address : null;
  }
}

function isOrphan({ client, spec }: Job): boolean {
  return client.state === 'away' && spec.sharing?.detached === true;
}
