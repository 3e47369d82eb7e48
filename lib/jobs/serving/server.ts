// Wires the parts of this folder together. No part imports this file.

import type { View } from '../../overlay/types.ts';
import type { Connection, ConnectionListener, Timer } from '../../runtime.ts';
import type { Effect } from '../controller/effects.ts';
import type { Input } from '../controller/inputs.ts';
import { CallHandler } from './calls.ts';
import { type ServingContext, stateOf } from './context.ts';
import { EventHistory } from './history.ts';
import { DVM_LIMITS } from './limits.ts';
import { type HostSettings, PoolMembership } from './membership.ts';
import { DVM_PROTOCOL_VERSION } from './protocol.ts';
import { DaemonQueries } from './queries.ts';
import { JobRelays } from './relays.ts';
import { DvmSession } from './session.ts';
import { rosterOf } from './status.ts';

const POOL_CHANGES: readonly Input['type'][] = ['enlist', 'drain', 'preempted', 'daemon-lost', 'stop'];

/** Makes a daemon a member of a DVM. Every member serves clients, so the DVM depends on no single one. */
export class DvmServer {
  readonly #context: ServingContext;
  readonly #history: EventHistory;
  readonly #relays: JobRelays;
  readonly #calls: CallHandler;
  readonly #membership: PoolMembership;
  readonly #sessions = new Set<DvmSession>();
  /** The name of each daemon's host. It is kept after the host has left the pool, for the event of its end. */
  readonly #hostNames = new Map<number, string>();
  #silenceTimer: Timer | undefined;

  /** Call it in the turn in which the daemon's job service was made, so that it misses no input. */
  constructor(context: ServingContext, host: HostSettings) {
    const { overlay, jobs, clock } = context;
    this.#context = context;
    this.#history = new EventHistory(clock);
    this.#relays = new JobRelays(context, this.#history);
    this.#calls = new CallHandler(context, new DaemonQueries(context));
    this.#membership = new PoolMembership(context, host);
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
      this.#silenceTimer?.cancel();
      this.#calls.close();
      this.#membership.close();
      this.#relays.close();
    });
  }

  /** Takes the connection of a client that has proved that it holds the DVM's secret. */
  accept(connection: Connection): ConnectionListener {
    const session: DvmSession = new DvmSession(connection, this.#context, {
      calls: this.#calls,
      relays: this.#relays,
      history: this.#history,
      ended: () => void this.#sessions.delete(session),
    });
    if (this.#sessions.size >= DVM_LIMITS.maxSessions) {
      this.#context.log.warn({ remote: connection.remote }, 'refused a client: there are too many');
      session.close();
      return session;
    }
    this.#sessions.add(session);
    if (!this.#silenceTimer) this.#checkSilenceLater();
    if (this.#context.jobs.state) this.#welcome(session);
    return session;
  }

  /** `radixctl stop` takes the end of its connection for the end of the daemon, so call this last of all. */
  hangUp(): void {
    for (const session of this.#sessions) session.close();
    this.#sessions.clear();
  }

  #adopted(): void {
    this.#membership.adopted();
    this.#relays.adoptOrphansSoon();
    this.#poolChanged();
    for (const session of this.#sessions) this.#welcome(session);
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
  }

  /** Silence is counted in checks and not by the clock, so that no client is dropped for a pause of this process. */
  #checkSilenceLater(): void {
    this.#silenceTimer = this.#context.clock.after(DVM_LIMITS.checkMs, () => {
      this.#checkSilenceLater();
      // In an outage the clients are as silent as the other daemons.
      if (!this.#context.overlay.isIsolated()) for (const session of this.#sessions) session.checkAlive();
    });
  }

  #welcome(session: DvmSession): void {
    const { self, silenceMs, outageMs } = this.#context.overlay;
    const roster = rosterOf(this.#context);
    session.send({
      type: 'welcome',
      version: DVM_PROTOCOL_VERSION,
      daemon: self.daemon,
      silenceMs,
      outageMs,
      roster,
    });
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
    if (this.#sessions.size === 0) return;
    const roster = rosterOf(this.#context);
    for (const session of this.#sessions) session.send({ type: 'roster', roster });
  }
}
