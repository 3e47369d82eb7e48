import type { Effect, Input } from '../../lib/jobs/controller/inputs.ts';
import type { Enlistment } from '../../lib/jobs/controller/sharing/pool.ts';
import type { JobWatcher } from '../../lib/jobs/service.ts';
import { controlOf } from '../../lib/overlay/member.ts';
import { silenceTimeoutMs } from '../../lib/overlay/link/keepalive.ts';
import type { Connection } from '../../lib/runtime.ts';
import type { View } from '../../lib/overlay/types.ts';
import { listenerOf } from '../daemon.ts';
import { describeMachine } from '../jobs/index.ts';
import { Census } from './census.ts';
import { Desk } from './desk.ts';
import { Duties } from './duties.ts';
import { History } from './history.ts';
import { Keepers } from './keepers.ts';
import { DVM_LIMITS } from './limits.ts';
import type { DaemonLog } from './log.ts';
import { DVM_PATH, DVM_PROTOCOL_VERSION } from './protocol.ts';
import { Session } from './session.ts';
import { type Site, stateOf } from './site.ts';
import { rosterOf } from './status.ts';

/** What a daemon is told of its host. Without `slots` it has one for each core. */
export type HostOrder = Pick<Enlistment, 'name'> & {
  readonly [Key in Exclude<keyof Enlistment, 'name' | 'pid' | 'cpus'>]?: Enlistment[Key] | undefined;
};

/** Makes a daemon a member of a DVM. Every member serves clients, so that none of them is needed. */
export class DvmServer implements JobWatcher {
  readonly #site: Site;
  readonly #history = new History();
  readonly #keepers: Keepers;
  readonly #desk: Desk;
  readonly #duties: Duties;
  readonly #sessions = new Set<Session>();
  /** By daemon, also after its host has left the pool. */
  readonly #names = new Map<number, string>();
  #checks: NodeJS.Timeout | undefined;

  /** Call it in the turn in which the daemon got its jobs. */
  constructor(site: Site & { readonly log: DaemonLog }, host: HostOrder) {
    const { daemon, jobs, log } = site;
    const machine = describeMachine();
    const { slots = machine.cores, memoryBytes = machine.memoryBytes } = host;
    this.#site = site;
    this.#keepers = new Keepers(site, this.#history);
    this.#desk = new Desk(site, new Census(daemon, () => log.lines));
    this.#duties = new Duties(site, { ...host, slots, memoryBytes, pid: process.pid, cpus: machine.cpus });
    listenerOf(daemon).serve(DVM_PATH, (connection) => this.#accept(connection));
    daemon.on('view', (view) => this.#viewChanged(view));
    jobs.watch(this);
    if (jobs.state) this.adopted();
    void daemon.closed.then(() => {
      clearInterval(this.#checks);
      this.#duties.close();
      this.#keepers.close();
    });
  }

  /** `radixctl stop` takes the end of its connection for the end of the daemon, so call this last of all. */
  hangUp(): void {
    for (const session of this.#sessions) session.close();
    this.#sessions.clear();
  }

  adopted(): void {
    this.#duties.adopted();
    this.#keepers.adoptOrphansSoon();
    this.#poolChanged();
    for (const session of this.#sessions) this.#welcome(session);
  }

  applied(input: Input, effects: readonly Effect[]): void {
    if (['enlist', 'drain', 'preempted', 'daemon-lost'].includes(input.type)) {
      this.#poolChanged();
      this.#record(input);
    }
    if (input.type === 'daemon-lost') this.#keepers.adoptOrphansSoon();
    for (const effect of effects) {
      if (effect.type === 'event') this.#history.addOfJob(effect);
      this.#keepers.effect(effect);
      this.#desk.effect(effect);
    }
    this.#duties.applied(input);
  }

  #accept(connection: Connection): Session {
    const session = new Session(connection, {
      site: this.#site,
      desk: this.#desk,
      keepers: this.#keepers,
      history: this.#history,
      forget: (ended) => void this.#sessions.delete(ended),
    });
    if (this.#sessions.size >= DVM_LIMITS.maxSessions) {
      this.#site.log.warn({ remote: connection.remote }, 'refused a client: there are too many');
      session.close();
      return session;
    }
    this.#sessions.add(session);
    // By count, not by the clock, so that a pause of this process condemns nobody.
    this.#checks ??= setInterval(
      () => this.#sessions.forEach((each) => each.checkAlive()),
      DVM_LIMITS.checkMs,
    );
    if (this.#site.jobs.state) this.#welcome(session);
    return session;
  }

  #welcome(session: Session): void {
    const { daemon } = this.#site;
    session.send({
      type: 'welcome',
      version: DVM_PROTOCOL_VERSION,
      daemon: daemon.rank,
      silenceMs: silenceTimeoutMs(controlOf(daemon).settings.keepalive),
      roster: rosterOf(this.#site),
    });
  }

  #record(input: Input): void {
    for (const { daemon, incarnation, name: host, pid, slots } of stateOf(this.#site).pool) {
      if (input.type === 'enlist' && input.daemon === daemon) {
        this.#history.add({ type: 'daemon-up', daemon, incarnation, host, pid, slots });
      } else if (input.type === 'drain' && input.daemons.includes(daemon)) {
        this.#history.add({ type: 'daemon-draining', daemon, incarnation, host });
      }
    }
  }

  #viewChanged({ epoch, root, failed, deaths, changes }: View): void {
    this.#history.add({ type: 'view', epoch, root, failed });
    for (const { rank, cause } of [
      ...deaths,
      ...changes.left.map((rank) => ({ rank, cause: 'left' as const })),
    ]) {
      this.#history.add({
        type: 'daemon-down',
        daemon: rank,
        host: this.#names.get(rank) ?? '',
        cause,
        epoch,
      });
    }
    if (deaths.length + changes.left.length > 0) this.#keepers.adoptOrphansSoon();
    if (this.#site.jobs.state) this.#poolChanged();
  }

  #poolChanged(): void {
    for (const { daemon, name } of stateOf(this.#site).pool) this.#names.set(daemon, name);
    if (this.#sessions.size === 0) return;
    const roster = rosterOf(this.#site);
    for (const session of this.#sessions) session.send({ type: 'roster', roster });
  }
}
