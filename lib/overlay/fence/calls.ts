import { assert, OverlayError } from '../../errors.ts';
import { type Deferred, deferred, watchSignal } from '../../promises.ts';
import { Queue } from '../../queue.ts';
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

interface OpenCall extends FenceCall {
  readonly epoch: number;
  readonly settlement: Deferred<FenceSuccess>;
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
  /** By key. Only the first has entered; the others wait for its outcome. */
  readonly #calls = new Map<string, Queue<OpenCall>>();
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
    const { key, label } = request;
    const mismatches = this.#earlyMismatches.get(key);
    if (mismatches?.length === 1) this.#earlyMismatches.delete(key);
    if (mismatches) throw errorOf(mismatches.shift() as FenceOutcome, label);
    if (this.#open >= LIMITS.maxOpenFences)
      throw new OverlayError('OVERLOADED', `${this.#open} fences are open already`);
    const call: OpenCall = { ...request, epoch: this.#deps.applied.roster.epoch, settlement: deferred() };
    const calls = this.#calls.get(key) ?? new Queue();
    this.#calls.set(key, calls);
    calls.push(call);
    this.#open++;
    if (calls.length === 1) this.#contribute(call);
    watchSignal(call.settlement.promise, signal, (fired) => this.#abort(call, fired));
    return call.settlement.promise;
  }

  /** Returns whether it settled a call of this daemon. */
  apply(entry: LoggedEntry, outcome: FenceOutcome): boolean {
    const { self, relay } = this.#deps;
    const { name: key } = outcome;
    relay.reset(key);
    if (!inRuns(outcome.to, self.rank)) return false;
    const calls = this.#calls.get(key);
    const call = calls?.shift();
    if (!calls || !call) {
      assert(outcome.result === 'mismatch', 'a fence ends only after all its living members have entered');
      this.#earlyMismatches.set(key, [...(this.#earlyMismatches.get(key) ?? []), outcome]);
      return false;
    }
    this.#open--;
    if (outcome.result === 'ok') call.settlement.resolve({ outcome, entry });
    else call.settlement.reject(errorOf(outcome, call.label));
    if (calls.first) this.#contribute(calls.first);
    else this.#calls.delete(key);
    return true;
  }

  viewApplied(roster: Roster): void {
    for (const calls of this.#calls.values())
      for (const { participants } of calls) noteDeaths(participants, roster);
  }

  newGeneration(index: number): void {
    assert(index > this.#generation, 'generations follow the log');
    this.#generation = index;
    this.#deps.relay.reset();
    for (const calls of this.#calls.values()) {
      this.#deps.loop.mark('contribution-repeated');
      this.#contribute(calls.first as OpenCall);
    }
  }

  /** Rejects the open calls. They stay in their rounds, because the other members count on them. */
  fail(error: OverlayError): void {
    for (const calls of this.#calls.values()) for (const { settlement } of calls) settlement.reject(error);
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
  #abort({ key, label, settlement, participants }: OpenCall, signal: AbortSignal): void {
    const { loop, rpc, applied, relay, self } = this.#deps;
    if (this.#deps.stopped()) return;
    const { roster } = applied;
    const reject = (absentees: number[] | null): void => {
      const others = participants.members ? fromRuns(participants.members) : roster.members;
      const failed = absentees ?? others.filter((rank) => rank !== self.rank);
      const state = absentees ? 'had not entered it' : 'may not have entered it';
      const who = failed.length > 0 ? `: ${nameRanks(failed)} ${state}` : '';
      settlement.reject(
        new OverlayError('ABORTED', `${label} was aborted${who}`, { failed, cause: signal.reason }),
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
