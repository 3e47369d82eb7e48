// Wires the parts of this folder together. No part imports this file.

import type { View } from '../../overlay/types.ts';
import type { Connection, ConnectionListener } from '../../runtime.ts';
import type { Effect } from '../controller/effects.ts';
import type { Input } from '../controller/inputs.ts';
import { CallHandler } from './calls.ts';
import { type ServingContext, stateOf } from './context.ts';
import { EventHistory } from './history.ts';
import { type HostSettings, PoolMembership } from './membership.ts';
import { DaemonQueries } from './queries.ts';
import { JobRelays } from './relays.ts';
import type { DvmSession } from './session.ts';
import { SessionList } from './sessions.ts';
import { type ResultStore, SoleJob } from './sole-job.ts';
import { rosterOf } from './status.ts';

const POOL_CHANGES: readonly Input['type'][] = ['enlist', 'drain', 'preempted', 'daemon-lost', 'stop'];

/** Makes a daemon a member of a DVM. Every member serves clients, so the DVM depends on no single one. */
export class DvmServer {
  readonly #context: ServingContext;
  readonly #history: EventHistory;
  readonly #relays: JobRelays;
  readonly #calls: CallHandler;
  readonly #membership: PoolMembership;
  readonly #sessions: SessionList;
  readonly #soleJob: SoleJob | undefined;
  /** The name of each daemon's host. It is kept after the host has left the pool, for the event of its end. */
  readonly #hostNames = new Map<number, string>();

  /**
   * Call it in the turn in which the daemon's job service was made, so that it misses no input. With `store`, the DVM
   * is for one job, and ends with it.
   */
  constructor(context: ServingContext, host: HostSettings, store?: ResultStore) {
    const { overlay, jobs, clock } = context;
    this.#context = context;
    this.#history = new EventHistory(clock);
    this.#relays = new JobRelays(context, this.#history);
    this.#calls = new CallHandler(context, new DaemonQueries(context));
    this.#membership = new PoolMembership(context, host);
    this.#sessions = new SessionList(context, {
      calls: this.#calls,
      relays: this.#relays,
      history: this.#history,
      isIsolated: () => overlay.isIsolated(),
    });
    this.#soleJob =
      store &&
      new SoleJob(
        context,
        (job, backlog) => store({ ...job, report: this.#history.lastReportOf(job.token) }, backlog),
        (token) => this.#relays.backlogOf(token),
      );
    overlay.onView((view) => this.#viewChanged(view));
    overlay.onIsolation((isolated) => {
      this.#history.add({ type: isolated ? 'isolated' : 'resumed', daemon: overlay.self.daemon });
      if (jobs.state) this.#poolChanged();
    });
    jobs.watch({
      adopted: () => this.#adopted(),
      applied: (input, effects) => this.#applied(input, effects),
    });
    if (jobs.state) this.#adopted();
    void overlay.closed.then(() => {
      this.#sessions.stopChecking();
      this.#soleJob?.close();
      this.#calls.close();
      this.#membership.close();
      this.#relays.close();
    });
  }

  /** Takes the connection of a client that has proved that it holds the DVM's secret. */
  accept(connection: Connection): ConnectionListener {
    const session = this.#sessions.accept(connection);
    if (this.#context.jobs.state) this.#welcome(session);
    return session;
  }

  /** `radixctl stop` takes the end of its connection for the end of the daemon, so call this last of all. */
  hangUp(): void {
    this.#sessions.hangUp();
  }

  #adopted(): void {
    this.#membership.adopted();
    this.#relays.adoptOrphansSoon();
    this.#poolChanged();
    for (const session of this.#sessions.all) this.#welcome(session);
    this.#soleJob?.review();
  }

  #applied(input: Input, effects: readonly Effect[]): void {
    if (POOL_CHANGES.includes(input.type)) {
      this.#poolChanged();
      this.#recordPoolChange(input);
    }
    if (input.type === 'daemon-lost') this.#relays.adoptOrphansSoon();
    for (const effect of effects) {
      if (effect.type === 'event') this.#history.addOfJob(effect);
      this.#relays.effect(effect);
      this.#calls.effect(effect);
    }
    this.#membership.applied(input);
    this.#soleJob?.review();
  }

  #welcome(session: DvmSession): void {
    const { self, silenceMs, outageMs } = this.#context.overlay;
    const roster = rosterOf(this.#context);
    this.#sessions.welcome(session, { daemon: self.daemon, silenceMs, outageMs, roster });
  }

  #recordPoolChange(input: Input): void {
    for (const { daemon, incarnation, name: host, pid, slots } of stateOf(this.#context).pool) {
      if (input.type === 'enlist' && input.daemon === daemon) {
        this.#history.add({ type: 'daemon-up', daemon, incarnation, host, pid, slots });
      } else if (input.type === 'drain' && input.daemons.includes(daemon)) {
        this.#history.add({ type: 'daemon-draining', daemon, incarnation, host });
      }
    }
  }

  #viewChanged({ epoch, root, failed, deaths, changes }: View): void {
    const gone = [...deaths, ...changes.left.map((rank) => ({ rank, cause: 'left' as const }))];
    this.#history.add({ type: 'view', epoch, root, failed });
    for (const { rank: daemon, cause } of gone) {
      const host = this.#hostNames.get(daemon) ?? '';
      this.#history.add({ type: 'daemon-down', daemon, host, cause, epoch });
    }
    if (gone.length > 0) this.#relays.adoptOrphansSoon();
    if (this.#context.jobs.state) this.#poolChanged();
  }

  #poolChanged(): void {
    for (const { daemon, name } of stateOf(this.#context).pool) this.#hostNames.set(daemon, name);
    if (this.#sessions.all.size === 0) return;
    const roster = rosterOf(this.#context);
    for (const session of this.#sessions.all) session.send({ type: 'roster', roster });
  }
}
