// Where the ranks of a spawn go: to free slots in the order of the job's hosts, and only then on top of others.

import { isSameDaemon } from '../../daemon-id.ts';
import { ranksForGpus } from '../../spec/policy.ts';
import type { Universe } from '../../spec/spec.ts';
import { counted } from '../../text.ts';
import type { SpawnedProgram, SpawnOrder } from '../../wire/dynamic.ts';
import { takesWork } from '../job.ts';
import { jobsOf } from '../job-index.ts';
import { asHostOf, openHosts } from '../sharing/pool.ts';
import { gpuRoomOn, roomOn, usageOf } from '../sharing/usage.ts';
import type { ControllerState, Host, Job } from '../state.ts';
import { launchedSize } from './worlds.ts';

interface Room {
  readonly name: string;
  /** Undefined if it has no daemon that could run ranks now. */
  readonly host: Host | undefined;
  readonly free: number;
  /** How many more it takes if the job may oversubscribe, those in `free` included. */
  readonly most: number;
  /** The slots that come free when the job's earlier spawns have ended. */
  readonly lent: number;
}

export type Plan =
  /** A host for each new rank, in order. */
  | { readonly type: 'ready'; readonly hosts: readonly Host[] }
  /** It would fit with daemons on some of these hosts. */
  | { readonly type: 'hosts'; readonly slots: number; readonly hosts: string[] }
  /** It would fit if earlier spawned ranks ended, as they do just after MPI_Comm_disconnect. */
  | { readonly type: 'slots' }
  | { readonly type: 'never' };

export function planSpawn(state: ControllerState, job: Job, order: SpawnOrder): Plan {
  const rooms = job.spec.sharing ? sharedRooms(state, job) : ownRooms(job);
  const present = rooms.filter(({ host }) => host);
  const mayOversubscribe = order.oversubscribe || job.spec.universe?.oversubscribe === true;
  const ready = (seats: readonly Room[]): Plan => ({
    type: 'ready',
    hosts: seats.map(({ host }) => host as Host),
  });
  const exact = seat(order.programs, present, false);
  if (exact) return ready(exact);

  const crowded = mayOversubscribe ? seat(order.programs, present, true) : undefined;
  // A spawn that could start now waits only for hosts that have never been tried.
  const isWorthTrying = ({ name }: Room): boolean =>
    !crowded || (!job.dynamic?.hasWaitedInVain && !job.hosts.some((host) => host.name === name));
  const absent = rooms.filter((room) => !room.host && isWorthTrying(room) && isOpenTo(order, room));
  const seats =
    seat(order.programs, [...present, ...absent], mayOversubscribe)?.filter(({ host }) => !host) ?? [];
  if (seats.length > 0) {
    const slots = absent.reduce((sum, { free }) => sum + (free === Infinity && crowded ? 1 : free), 0);
    return { type: 'hosts', slots: Math.min(seats.length, slots), hosts: absent.map(({ name }) => name) };
  }
  if (crowded) return ready(crowded);
  const later = rooms.map((room) => ({ ...room, free: room.free + room.lent, most: room.most + room.lent }));
  return { type: seat(order.programs, later, mayOversubscribe) ? 'slots' : 'never' };
}

/** Why a spawn was refused, for the user. */
export function describeLack(state: ControllerState, job: Job, order: SpawnOrder): string {
  const rooms = job.spec.sharing ? sharedRooms(state, job) : ownRooms(job);
  const unknown = order.programs
    .flatMap(({ hosts }) => hosts)
    .find(({ name }) => !rooms.some((room) => isNameOf(name, room)));
  if (unknown) return `${JSON.stringify(unknown.name)} is not among the job's hosts`;
  const free = rooms.reduce((sum, room) => sum + (room.host && isOpenTo(order, room) ? room.free : 0), 0);
  const where = order.programs.every(({ hosts }) => hosts.length > 0)
    ? 'the hosts that it names'
    : "the job's hosts";
  return `${where} have ${counted(free, 'free slot')}; list more, or use --oversubscribe`;
}

function seat(
  programs: readonly SpawnedProgram[],
  rooms: readonly Room[],
  crowds: boolean,
): Room[] | undefined {
  const taken = new Map<Room, number>();
  const seats: Room[][] = programs.map(() => []);
  // Programs that name their hosts choose first, so that the others do not take their slots.
  const byNeed = [...programs.entries()].sort(
    ([, a], [, b]) => Math.sign(b.hosts.length) - Math.sign(a.hosts.length),
  );
  for (const [index, { count, hosts }] of byNeed) {
    const own = seats[index] as Room[];
    const left = new Map<Room, number>(hosts.length > 0 ? [] : rooms.map((room) => [room, Infinity]));
    for (const { name, most } of hosts) {
      const room = rooms.find((each) => each.name === name) ?? rooms.find((each) => isNameOf(name, each));
      if (room) left.set(room, (left.get(room) ?? 0) + (most ?? Infinity));
    }
    const take = (room: Room, limit: number): boolean => {
      const [used, allowed] = [taken.get(room) ?? 0, left.get(room) ?? 0];
      if (own.length === count || used >= limit || allowed === 0) return false;
      taken.set(room, used + 1);
      left.set(room, allowed - 1);
      return own.push(room) > 0;
    };
    for (const room of left.keys()) while (take(room, room.free));
    let open = crowds ? [...left.keys()].sort((a, b) => excessOn(a) - excessOn(b)) : [];
    while (open.length > 0) open = open.filter((room) => take(room, room.most));
    if (own.length < count) return undefined;
  }
  return seats.flat();
}

function excessOn({ host }: Room): number {
  return host ? host.active.length - host.slots : 0;
}

/** Programs name hosts as `gethostname` does, which may be with or without the domain. */
function isNameOf(given: string, { name }: Room): boolean {
  return given === name || given.startsWith(`${name}.`) || name.startsWith(`${given}.`);
}

function isOpenTo({ programs }: SpawnOrder, room: Room): boolean {
  return programs.some(({ hosts }) => hosts.length === 0 || hosts.some(({ name }) => isNameOf(name, room)));
}

function listedFor({ spec }: Job): Map<string, Universe['hosts'][number]> {
  return new Map((spec.universe?.hosts ?? spec.hosts).map((host) => [host.name, host]));
}

function roomOf(job: Job, host: Host, free: number, maxSlots = Infinity): Room {
  const { memoryBytes } = job.spec.policy;
  const { name, active } = host;
  const fitting = memoryBytes > 0 ? Math.floor((host.memoryBytes ?? Infinity) / memoryBytes) : Infinity;
  const most = Math.max(
    0,
    Math.min(maxSlots, fitting, ranksForGpus(job.spec.policy, host.gpus)) - active.length,
  );
  const launched = launchedSize(job);
  const lent = active.filter((rank) => rank >= launched).length;
  return { name, host, free: Math.max(0, Math.min(free, most)), most, lent };
}

/** A launch starts daemons only where it has ranks, so its other hosts are absent until a spawn needs them. */
function ownRooms(job: Job): Room[] {
  const listed = listedFor(job);
  const living = new Map(job.hosts.filter((host) => takesWork(job, host)).map((host) => [host.name, host]));
  return Array.from(new Set([...listed.keys(), ...living.keys()]), (name) => {
    const { slots = Infinity, maxSlots = Infinity } = listed.get(name) ?? {};
    const host = living.get(name);
    if (host) return roomOf(job, host, host.slots - host.active.length, maxSlots);
    return { name, host, free: slots, most: maxSlots, lent: 0 };
  });
}

function sharedRooms(state: ControllerState, job: Job): Room[] {
  const listed = listedFor(job);
  const pool = openHosts(state);
  const usage = usageOf(jobsOf(state).running);
  const names = new Set([...listed.keys(), ...(job.spec.sharing?.takesNewHosts ? pool.keys() : [])]);
  return [...names].flatMap((name) => {
    const pooled = pool.get(name);
    if (!pooled || usage.get(pooled.daemon)?.isBlocked) return [];
    const host = job.hosts.find((own) => isSameDaemon(own, pooled)) ?? asHostOf(job, pooled, 0);
    if (!takesWork(job, host)) return [];
    const { slots = Infinity, maxSlots = pooled.maxSlots } = listed.get(name) ?? {};
    const free = Math.min(roomOn(pooled, usage, job.spec.policy), slots - host.active.length);
    const most = Math.min(
      maxSlots ?? Infinity,
      host.active.length + gpuRoomOn(pooled, usage, job.spec.policy),
    );
    return roomOf(job, host, free, most);
  });
}
