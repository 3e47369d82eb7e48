// The hosts that a DVM's jobs share.

import { type DaemonId, isSameDaemon } from '../../daemon-id.ts';
import type { LossCause } from '../../events.ts';
import { needsCpus } from '../../spec/placement.ts';
import type { Enlistment } from '../inputs.ts';
import { newHost } from '../job.ts';
import { jobsOf } from '../job-index.ts';
import type { ControllerState, Host, Job, PoolHost } from '../state.ts';

/** A new daemon takes over the entry of a dead one with its number or its name. */
export function enlist(state: ControllerState, host: Enlistment, { daemon, incarnation }: DaemonId): void {
  const isNamesake = (other: PoolHost): boolean =>
    other.name === host.name && other.slots > 0 === host.slots > 0;
  const others = state.pool.filter(
    (other) => other.daemon !== daemon && !(other.state === 'down' && isNamesake(other)),
  );
  // Jobs tell hosts apart by name.
  const name = others.some(isNamesake) ? `${host.name}-${daemon}` : host.name;
  others.push({ ...host, name, daemon, incarnation, state: 'up', cause: null });
  state.pool = others.sort((a, b) => a.daemon - b.daemon);
}

export function drain(state: ControllerState, daemons: readonly number[]): void {
  const named = new Set(daemons);
  state.pool = state.pool.filter((host) => !(named.has(host.daemon) && host.state === 'down'));
  for (const host of state.pool) if (named.has(host.daemon)) host.state = 'draining';
  // A task list would otherwise keep its slots until its last task.
  for (const { spec, hosts } of jobsOf(state).running) {
    if (spec.work.kind === 'tasks') for (const host of hosts) if (named.has(host.daemon)) host.slots = 0;
  }
}

export function poolHostEnded(state: ControllerState, id: DaemonId, cause: LossCause): void {
  const host = state.pool.find((each) => isSameDaemon(each, id));
  if (host?.state === 'draining') state.pool = state.pool.filter((each) => each !== host);
  else if (host?.state === 'up') {
    host.state = 'down';
    host.cause = cause;
  }
}

/** A host of the pool as one of a job's own. */
export function asHostOf({ spec: { sharing, constraints } }: Job, host: PoolHost, slots: number): Host {
  const { name, daemon, incarnation, memoryBytes, gpus, preemptible } = host;
  const cpus = constraints && needsCpus(constraints) ? host.cpus : undefined;
  const programSlots = sharing?.limits?.find((limit) => limit.name === name)?.programSlots;
  return newHost({ name, daemon, incarnation, slots, memoryBytes, gpus, preemptible, cpus, programSlots });
}

/** By name, the hosts that can be given ranks. */
export function openHosts({ pool }: ControllerState): Map<string, PoolHost> {
  return new Map(pool.filter(({ state, slots }) => state === 'up' && slots > 0).map((h) => [h.name, h]));
}
