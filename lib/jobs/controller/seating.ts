// Where ranks and tasks may go after the first placement. Every move passes through here, on a DVM and off it, so
// the job's constraints hold for every attempt.

import { HostSeats, type Seat } from '../placement/host-seats.ts';
import { ranksForGpus } from '../spec/policy.ts';
import { hostAt, hostOf, rankOf, takesWork } from './job.ts';
import type { Host, Job } from './state.ts';

/** A host that ranks may move to. It need not be one of the job's yet. */
export interface Offer {
  readonly host: Host;
  /** How many ranks the job may have there in all. */
  readonly slots: number;
  /** The same, for ranks that return to their own machine. */
  readonly homeSlots: number;
  /** The CPUs that other jobs are bound to. */
  readonly avoided?: ReadonlySet<number> | undefined;
}

interface Use {
  slots: number;
  memoryBytes: number;
  readonly seats: HostSeats;
}

/** What a job's ranks take on each host, and which have no room. The job changes only at `commit`. */
export class Seating {
  readonly #job: Job;
  readonly #uses = new Map<Host, Use>();
  /** In ascending order. */
  readonly #unplaced = new Set<number>();
  readonly #moves = new Map<number, { readonly host: Host; readonly cpus: readonly number[] }>();

  /** The ranks from `seated` on wait, and have no claim to the host that they last had. */
  constructor(job: Job, seated = job.size) {
    this.#job = job;
    // Running ranks hold their memory, so they are counted first.
    for (const fate of ['open', 'waiting']) {
      for (const [number, rank] of job.ranks.entries()) {
        if (rank.fate !== fate) continue;
        const host = hostAt(job, rank.host);
        const grown = fate === 'waiting' && job.spec.policy.memoryFactor > 1;
        const mayStay = number < seated && takesWork(job, host) && (!grown || this.#hasMemory(host, number));
        if (mayStay) this.#count(host, number, 1);
        else if (fate === 'waiting') this.#unplaced.add(number);
      }
    }
    // A rank keeps its cores until it has stopped, and while it may still start where it is.
    for (const [number, { fate, process }] of job.ranks.entries()) {
      if (number < seated && (process !== 'none' || fate === 'open' || fate === 'waiting'))
        this.useOf(hostOf(job, number)).seats.add(number, this.#seatOf(number));
    }
  }

  get unplaced(): number[] {
    return [...this.#unplaced];
  }

  useOf(host: Host): Use {
    const use = this.#uses.get(host) ?? {
      slots: 0,
      memoryBytes: 0,
      seats: new HostSeats(this.#job.spec, host),
    };
    this.#uses.set(host, use);
    return use;
  }

  /** A rank goes back to its own machine if that has a new daemon, and only otherwise to the first that suits. */
  moveTo(offers: readonly Offer[]): void {
    const job = this.#job;
    // A rank that is still stopping belongs to its old host until it has stopped.
    const movable = (): number[] => this.unplaced.filter((number) => rankOf(job, number).process === 'none');
    for (const number of movable()) {
      const { name } = hostOf(job, number);
      offers.some(
        ({ host, homeSlots, avoided }) => host.name === name && this.#move(number, host, homeSlots, avoided),
      );
    }
    for (const number of movable())
      offers.some(({ host, slots, avoided }) => this.#move(number, host, slots, avoided));
  }

  /** Whether the job's constraints keep every rank that has no room off a host that is otherwise usable. */
  refuses(host: Host): boolean {
    const { seats, slots } = this.useOf(host);
    const lacksGpus = slots >= ranksForGpus(this.#job.spec.policy, host.gpus);
    const isKeptOff = (number: number): boolean => lacksGpus || !seats.cpusFor(this.#seatOf(number));
    return takesWork(this.#job, host) && this.unplaced.every(isKeptOff);
  }

  /**
   * Ranks are numbered without gaps, so the highest are dropped, and lower ones that have no room take their places
   * where they may. Returns the size that is left.
   */
  shrink(): number {
    let { size } = this.#job;
    while (this.#unplaced.size > 0) {
      if (this.#unplaced.delete(--size)) continue;
      const host = this.#moves.get(size)?.host ?? hostOf(this.#job, size);
      this.#moves.delete(size);
      this.#count(host, size, -1);
      this.useOf(host).seats.remove(size);
      for (const number of this.#unplaced) if (this.#move(number, host, Infinity)) break;
    }
    return size;
  }

  /** Makes the moves, and adds their hosts to the job. Returns whether there were any. */
  commit(): boolean {
    const job = this.#job;
    for (const [number, { host, cpus }] of this.#moves) {
      if (!job.hosts.includes(host)) job.hosts.push(host);
      Object.assign(rankOf(job, number), { host: job.hosts.indexOf(host), cpus });
      // The port was picked on the host that it has left.
      if (number === 0) job.rendezvous = { state: 'none' };
    }
    const hasMoved = this.#moves.size > 0;
    this.#moves.clear();
    return hasMoved;
  }

  #move(number: number, host: Host, slots: number, avoided?: ReadonlySet<number>): boolean {
    const use = this.useOf(host);
    const most = Math.min(slots, ranksForGpus(this.#job.spec.policy, host.gpus));
    if (use.slots >= most || !takesWork(this.#job, host) || !this.#hasMemory(host, number)) return false;
    const seat = this.#seatOf(number);
    const cpus = use.seats.cpusFor(seat, avoided);
    if (!cpus) return false;
    this.useOf(hostOf(this.#job, number)).seats.remove(number);
    use.seats.add(number, { ...seat, cpus });
    this.#count(host, number, 1);
    this.#unplaced.delete(number);
    this.#moves.set(number, { host, cpus });
    return true;
  }

  #seatOf(number: number): Seat {
    const { program, cpus } = rankOf(this.#job, number);
    const pin = this.#job.spec.constraints?.pins?.[number];
    return { program, pin, origin: hostOf(this.#job, number).name, cpus };
  }

  #hasMemory(host: Host, number: number): boolean {
    return (
      this.useOf(host).memoryBytes + rankOf(this.#job, number).memoryBytes <= (host.memoryBytes ?? Infinity)
    );
  }

  #count(host: Host, number: number, change: 1 | -1): void {
    const use = this.useOf(host);
    use.slots += change;
    use.memoryBytes += change * rankOf(this.#job, number).memoryBytes;
  }
}

/**
 * Gives a task list up to `most` slots on a host, each with CPUs of its own. A slot never changes its CPUs, since
 * only the host knows which slots are busy.
 */
export function setTaskSlots({ spec }: Job, host: Host, most: number, avoided?: ReadonlySet<number>): void {
  const wanted = Math.min(most, ranksForGpus(spec.policy, host.gpus));
  host.slots = wanted;
  if (!spec.constraints) return;
  const { pins: all, spares } = spec.constraints;
  const pins = spares.includes(host.name) ? all : all?.filter((pin) => pin.host === host.name);
  const seats = new HostSeats(spec, host);
  const slotCpus = [...(host.slotCpus ?? [])];
  for (let slot = 0; slot < Math.min(wanted, pins?.length ?? Infinity); slot++) {
    const seat = { program: 0, pin: pins?.[slot], origin: host.name, cpus: [] };
    const cpus = slotCpus[slot] ?? seats.cpusFor(seat, avoided);
    if (!cpus) break;
    seats.add(slot, { ...seat, cpus });
    slotCpus[slot] = cpus;
  }
  host.slotCpus = slotCpus;
  host.slots = Math.min(wanted, slotCpus.length);
}
