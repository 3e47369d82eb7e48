import { CLUSTER_LIMITS } from '../limits.ts';
import { claimOf, isClaimOf, Locks } from './locks.ts';
import { type Outcome, StateMachine } from './machine.ts';
import type { CommandOperation, Item, Snapshot } from './wire.ts';

type Saved = Pick<Snapshot, 'locks' | 'sessions' | 'machines'>;

/** All that follows from the confirmed part of the log: the user's machines, and who leads what. */
export class ConfirmedState {
  locks = new Locks();
  commandsApplied = 0;
  readonly #applied: (instance: string, serial: number, outcome: Outcome) => void;
  readonly #machines = new Map<string, StateMachine>();
  /** By instance, the serial of its last command. The one that was heard from last comes last. */
  #sessions = new Map<string, number>();

  constructor(applied: (instance: string, serial: number, outcome: Outcome) => void) {
    this.#applied = applied;
  }

  machine(name: string): StateMachine {
    const machine = this.#machines.get(name) ?? new StateMachine(name);
    this.#machines.set(name, machine);
    return machine;
  }

  lastSerialOf(instance: string): number {
    return this.#sessions.get(instance) ?? 0;
  }

  apply(item: Item): void {
    if (item.type === 'founding') return this.locks.remove(() => true, true);
    if (item.type === 'gone') {
      if (item.hasLeft) this.#sessions.delete(item.instance);
      return this.locks.remove((claim) => isClaimOf(item.instance, claim), item.silent);
    }
    for (const operation of item.operations) {
      if (operation.type === 'command') this.#command(item.instance, operation);
      else if (operation.type === 'claim')
        this.locks.claim(operation.lock, claimOf(item.instance, operation.ticket), operation.wallTimeMs);
      else this.locks.release(operation.lock, claimOf(item.instance, operation.ticket), operation.hasLed);
    }
  }

  save(): Saved {
    const machines = Array.from(this.#machines.values(), (machine) => machine.save());
    return { locks: this.locks.save(), sessions: [...this.#sessions], machines };
  }

  restore({ locks, sessions, machines }: Saved): void {
    this.locks = new Locks(locks);
    this.#sessions = new Map(sessions.map(([instance, serial]) => [instance, serial]));
    const sent = new Set(machines.map(([name]) => name));
    for (const [name, machine] of this.#machines) if (!sent.has(name)) machine.restore(null, []);
    for (const [name, saved, commands] of machines) this.machine(name).restore(saved, commands);
  }

  #command(instance: string, { machine, serial, bytes }: CommandOperation): void {
    if (serial <= this.lastSerialOf(instance)) return;
    const sessions = this.#sessions;
    sessions.delete(instance);
    sessions.set(instance, serial);
    if (sessions.size > CLUSTER_LIMITS.maxSessions) sessions.delete(sessions.keys().next().value as string);
    this.commandsApplied++;
    this.#applied(instance, serial, this.machine(machine).apply(bytes));
  }
}
