import { OverlayError } from '../errors.ts';
import { abortable, deferred } from '../promises.ts';
import { show } from '../validation.ts';
import type { Daemon } from './daemon.ts';
import type { MemberRecord } from './log/wire.ts';

export interface Presence {
  readonly daemon: Daemon;
  readonly members: readonly MemberRecord[];
}

const MAX_DEPARTED = 10_000;

/** Who is in the cluster at present, for the calls that go to a member by its name. */
export class Membership {
  #now: Presence | undefined;
  #byName = new Map<string, MemberRecord>();
  /** The names that have been members, and are not now. */
  readonly #departed = new Set<string>();
  #back = deferred();
  #error: OverlayError | undefined;

  /** Undefined while this replica is out of the cluster. */
  get now(): Presence | undefined {
    return this.#now;
  }

  update(now: Presence | undefined): void {
    const departed = this.#departed;
    for (const name of this.#byName.keys()) departed.add(name);
    this.#now = now;
    this.#byName = new Map(now?.members.map((member) => [member.name, member]));
    for (const name of departed)
      if (this.#byName.has(name) || departed.size > MAX_DEPARTED) departed.delete(name);
    if (now) this.#release();
  }

  close(error: OverlayError): void {
    this.#error ??= error;
    this.#release();
  }

  checkOpen(): void {
    if (this.#error) throw this.#error;
  }

  /** Calls `use` at once if this replica is a member, and else when it is one again. It never throws. */
  whenPresent<T>(signal: AbortSignal | undefined, use: (now: Presence) => Promise<T>): Promise<T> {
    try {
      this.checkOpen();
      if (this.#now) return use(this.#now);
      return abortable(this.#back.promise, signal, 'the call').then(() => this.whenPresent(signal, use));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Throws PEER_FAILED or NO_SUCH_PEER. */
  named(name: string): MemberRecord {
    const member = this.#byName.get(name);
    if (member) return member;
    if (this.#departed.has(name)) throw peerFailed(name);
    const known = [...this.#byName.keys()].slice(0, 10).map(show).join(', ');
    throw new OverlayError('NO_SUCH_PEER', `no member is called ${show(name)}; there are ${known}`);
  }

  #release(): void {
    this.#back.resolve();
    this.#back = deferred();
  }
}

export function peerFailed(name: string): OverlayError {
  return new OverlayError('PEER_FAILED', `the replica ${show(name)} has died, has left, or is out of reach`);
}

export function nameTaken(name: string, address: string): OverlayError {
  return new OverlayError('JOIN_FAILED', `the name ${show(name)} is taken, at ${address}`);
}
