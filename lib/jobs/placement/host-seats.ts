import { type BindingPolicy, bindingOf, type Pin } from '../spec/placement.ts';
import type { JobHost, JobSpec } from '../spec/spec.ts';
import { Binder, countObjects, cpusOfCores, takesUnits } from './binding.ts';
import { PlacementError } from './placement.ts';

/** One rank, or one slot of a task list. */
export interface Seat {
  readonly program: number;
  readonly pin: Pin | undefined;
  /** The name of the host that `cpus` were chosen on. */
  readonly origin: string;
  readonly cpus: readonly number[];
}

/** What one job has on one host, and whether the job's constraints allow one more rank there. */
export class HostSeats {
  readonly #constraints: JobSpec['constraints'];
  readonly #host: JobHost;
  readonly #seats = new Map<number, Seat>();
  /** Null if the host lacks a part of the policy's CPU set. */
  readonly #binders = new Map<BindingPolicy, Binder | null>();

  constructor({ constraints }: JobSpec, host: JobHost) {
    this.#constraints = constraints;
    this.#host = host;
  }

  add(key: number, seat: Seat): void {
    this.#seats.set(key, seat);
  }

  remove(key: number): void {
    this.#seats.delete(key);
  }

  /**
   * The CPUs that a newcomer would be bound to, or undefined if it may not run here. It gets those in `avoided` only
   * for want of others.
   */
  cpusFor(seat: Seat, avoided?: ReadonlySet<number>): readonly number[] | undefined {
    const { name, cpus = [] } = this.#host;
    // Without constraints, all that is known of a binding is the CPUs of the machine that it was made for.
    if (!this.#constraints) return seat.origin === name ? seat.cpus : [];
    const { spares } = this.#constraints;
    const { binding, bindingIsOptional } = bindingOf(this.#constraints, seat.program);
    if (seat.pin && seat.pin.host !== name && !spares.includes(name)) return undefined;
    const others = [...this.#seats.values()];
    if (others.filter(({ program }) => program === seat.program).length >= this.#limitFor(seat.program))
      return undefined;
    if (seat.pin?.cores && (cpus.length > 0 || !bindingIsOptional)) return this.#pinnedCpus(seat.pin, others);
    if (!binding) return [];
    // Ranks that move together keep their layout. Among strangers, an even spread comes first.
    const preferred = others.every(({ origin }) => origin === seat.origin) ? seat.cpus : [];
    const held = others.filter((other) => this.#competes(other, binding)).map((other) => other.cpus);
    return this.#binderFor(binding)?.pick(held, preferred, avoided) ?? (bindingIsOptional ? [] : undefined);
  }

  /** As at the first placement, another program's rank that is bound to a whole socket holds none of its cores. */
  #competes({ program, pin }: Seat, binding: BindingPolicy): boolean {
    const other = this.#constraints && bindingOf(this.#constraints, program).binding;
    return !other || pin?.cores !== undefined || takesUnits(other) || other.bindTo === binding.bindTo;
  }

  #binderFor(binding: BindingPolicy): Binder | null {
    try {
      if (!this.#binders.has(binding))
        this.#binders.set(binding, new Binder({ cpus: this.#host.cpus ?? [] }, binding));
    } catch (error) {
      if (!(error instanceof PlacementError)) throw error;
      this.#binders.set(binding, null);
    }
    return this.#binders.get(binding) ?? null;
  }

  #limitFor(program: number): number {
    const { cpus = [], programSlots } = this.#host;
    const pattern = this.#constraints?.perHost[program];
    const byPattern = pattern ? pattern.ranks * Math.max(1, countObjects({ cpus }, pattern.per)) : Infinity;
    return Math.min(byPattern, programSlots?.[program] ?? Infinity);
  }

  /** Ranks share cores only if the rankfile itself put them together. */
  #pinnedCpus({ host, cores = [] }: Pin, others: readonly Seat[]): number[] | undefined {
    const taken = new Set(others.flatMap(({ pin, cpus }) => (pin?.host === host ? [] : cpus)));
    try {
      const cpus = cpusOfCores({ cpus: this.#host.cpus ?? [] }, cores);
      return cpus.some((cpu) => taken.has(cpu)) ? undefined : cpus;
    } catch (error) {
      if (error instanceof PlacementError) return undefined;
      throw error;
    }
  }
}
