import { assert, OverlayError } from '../../errors.ts';
import { type Deferred, deferred, watchSignal } from '../../promises.ts';
import type { AppliedView } from '../consensus/log/applier.ts';
import type { Log, LoggedEntry } from '../consensus/log/log.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import { LIMITS } from '../limits.ts';
import type { Loop } from '../link/loop.ts';
import type { Rpc } from '../messaging/rpc.ts';
import type { FailurePolicy } from '../types.ts';
import type { FenceOutcome } from '../wire/entries.ts';
import { fromRuns, inRuns, toRuns } from '../wire/ranks.ts';
import { noteDeaths, type Participants } from './participants.ts';
import type { FenceRelay } from './relay.ts';

/** How long an aborted call waits for the root to say who is missing. */
const ABSENTEES_TIMEOUT_MS = 1000;

export interface FenceCallsDeps {
  readonly loop: Pick<Loop, 'mark' | 'after'>;
  readonly self: { readonly rank: number };
  readonly applied: Pick<AppliedView, 'roster'>;
  readonly log: Pick<Log, 'applied'>;
  readonly relay: Pick<FenceRelay, 'add' | 'reset' | 'longestDelayMs'>;
  readonly rpc: Pick<Rpc, 'request'>;
  stopped(): boolean;
}

export interface FenceCall {
  /** The name, with a prefix that keeps plain fences, groups, and each group's fences apart. */
  readonly key: string;
  /** What errors call it. */
  readonly label: string;
  readonly participants: Participants;
  readonly onFailure: FailurePolicy;
  readonly data: Uint8Array | null;
}

export interface FenceSuccess {
  readonly outcome: FenceOutcome;
  readonly entry: LoggedEntry;
}

interface OpenCall extends FenceCall, Pick<Deferred<FenceSuccess>, 'resolve' | 'reject'> {
  readonly epoch: number;
  /** The next call of the same key. The first call also knows the last. */
  next: OpenCall | undefined;
  last: OpenCall | undefined;
}

function nameRanks(ranks: readonly number[]): string {
  const more = ranks.length > 20 ? ` and ${ranks.length - 20} more` : '';
  return `${ranks.length === 1 ? 'daemon' : 'daemons'} ${ranks.slice(0, 20).join(', ')}${more}`;
}

function errorOf({ result, failed: runs, detail }: FenceOutcome, label: string): OverlayError {
  const failed = fromRuns(runs);
  if (result === 'mismatch')
    return new OverlayError('FENCE_MISMATCH', `the members of ${label} disagree: ${detail}`);
  if (result === 'failed')
    return new OverlayError('FENCE_FAILED', `${label} failed: ${nameRanks(failed)} died before entering it`, {
      failed,
    });
  return new OverlayError(
    'TOO_LARGE',
    `the data of ${label} takes more than ${LIMITS.maxFenceBytes} bytes in all`,
  );
}

/** This daemon's own calls to fences. Each is sent towards the root, and again after every repair, until its outcome is logged. */
export class FenceCalls {
  readonly #deps: FenceCallsDeps;
  /** By key, the first call. Only that has entered; the others wait for its outcome. */
  readonly #calls = new Map<string, OpenCall>();
  /** By key, mismatches that were decided before this daemon made its call. */
  readonly #earlyMismatches = new Map<string, FenceOutcome[]>();
  #generation: number;
  #open = 0;

  constructor(deps: FenceCallsDeps) {
    this.#deps = deps;
    this.#generation = deps.log.applied;
  }

  /** See `generation` in wire/contributions.ts. */
  get generation(): number {
    return this.#generation;
  }

  /** The number of calls that have no outcome yet, aborted ones too. */
  get open(): number {
    return this.#open;
  }

  enter(request: FenceCall, signal: AbortSignal | undefined): Promise<FenceSuccess> {
    const { key, label, participants, onFailure, data } = request;
    const mismatches = this.#earlyMismatches.get(key);
    if (mismatches?.length === 1) this.#earlyMismatches.delete(key);
    if (mismatches) throw errorOf(mismatches.shift() as FenceOutcome, label);
    if (this.#open >= LIMITS.maxOpenFences)
      throw new OverlayError('OVERLOADED', `${this.#open} fences are open already`);
    const { epoch } = this.#deps.applied.roster;
    const { promise, resolve, reject } = deferred<FenceSuccess>();
    // Spelt out, because V8 gives each object that a spread adds to a hidden class of its own.
    const call: OpenCall = {
      key,
      label,
      participants,
      onFailure,
      data,
      epoch,
      resolve,
      reject,
      next: undefined,
      last: undefined,
    };
    const first = this.#calls.get(key);
    this.#open++;
    if (first) first.last = (first.last ?? first).next = call;
    else this.#begin(call);
    if (signal) watchSignal(promise, signal, (fired) => this.#abort(call, fired));
    return promise;
  }

  /** Returns whether it settled a call of this daemon. */
  apply(entry: LoggedEntry, outcome: FenceOutcome): boolean {
    const { self, relay } = this.#deps;
    const { name: key } = outcome;
    relay.reset(key);
    if (!inRuns(outcome.to, self.rank)) return false;
    const call = this.#calls.get(key);
    if (!call) {
      assert(outcome.result === 'mismatch', 'a fence ends only after all its living members have entered');
      this.#earlyMismatches.set(key, [...(this.#earlyMismatches.get(key) ?? []), outcome]);
      return false;
    }
    this.#open--;
    if (outcome.result === 'ok') call.resolve({ outcome, entry });
    else call.reject(errorOf(outcome, call.label));
    if (call.next) {
      call.next.last = call.last;
      this.#begin(call.next);
    } else this.#calls.delete(key);
    return true;
  }

  viewApplied(roster: Roster): void {
    for (const { participants } of this.#all()) noteDeaths(participants, roster);
  }

  newGeneration(index: number): void {
    assert(index > this.#generation, 'generations follow the log');
    this.#generation = index;
    this.#deps.relay.reset();
    for (const first of this.#calls.values()) {
      this.#deps.loop.mark('contribution-repeated');
      this.#contribute(first);
    }
  }

  /** Rejects the open calls. They stay in their rounds, because the other members count on them. */
  fail(error: OverlayError): void {
    for (const call of this.#all()) call.reject(error);
  }

  *#all(): Generator<OpenCall> {
    for (const first of this.#calls.values())
      for (let call: OpenCall | undefined = first; call; call = call.next) yield call;
  }

  #begin(call: OpenCall): void {
    this.#calls.set(call.key, call);
    this.#contribute(call);
  }

  #contribute({ key, participants, onFailure, epoch, data }: OpenCall): void {
    const { relay, self, log } = this.#deps;
    const { members, asOf, lost } = participants;
    relay.add({
      terms: { name: key, members, asOf, onFailure, epoch, lost: toRuns(lost), generation: this.#generation },
      contributions: [[self.rank, log.applied, data]],
    });
  }

  /**
   * The caller stops waiting, with an error that says who is missing. It has still entered: the round goes on, and the
   * caller's next call of that name is for the next round.
   */
  #abort(call: OpenCall, signal: AbortSignal): void {
    const { key, participants } = call;
    const { loop, rpc, applied, relay, self } = this.#deps;
    if (this.#deps.stopped()) return;
    const { roster } = applied;
    const reject = (absentees: number[] | null): void => {
      const others = participants.members ? fromRuns(participants.members) : roster.members;
      const failed = absentees ?? others.filter((rank) => rank !== self.rank);
      const state = absentees ? 'had not entered it' : 'may not have entered it';
      const who = failed.length > 0 ? `: ${nameRanks(failed)} ${state}` : '';
      call.reject(
        new OverlayError('ABORTED', `${call.label} was aborted${who}`, { failed, cause: signal.reason }),
      );
    };
    const timer = loop.after(ABSENTEES_TIMEOUT_MS, () => reject(null));
    const ask = async (): Promise<void> => {
      const answer = await rpc.request(applied.roster.root.rank, 'absentees', key);
      timer.cancel();
      reject(answer as number[] | null);
    };
    // By then the contributions that were lingering in relays have reached the root.
    loop.after(relay.longestDelayMs, () => void ask().catch(() => reject(null)));
  }
}
