import type { Core } from '../core.ts';
import { assert, OverlayError } from '../../errors.ts';
import { LIMITS } from '../limits.ts';
import type { LoggedEntry } from '../consensus/log/log.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import { type Deferred, deferred, watchSignal } from '../../promises.ts';
import { Queue } from '../../queue.ts';
import type { FailurePolicy } from '../types.ts';
import { entryBody, type FenceOutcome, fenceOutcome } from '../wire/entries.ts';
import { fromRuns, inRuns, toRuns } from '../wire/ranks.ts';
import { unpack } from '../wire/codec.ts';
import { noteDeaths, type Party } from './party.ts';

/** How long an aborted call waits for the root to say who is missing. */
const ABSENTEES_TIMEOUT_MS = 1000;

export interface FenceCall {
  /** With a prefix that keeps plain fences, groups, and each group's fences apart. */
  readonly key: string;
  /** For errors. */
  readonly label: string;
  readonly party: Party;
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

/** This daemon's own calls to fences. */
export class Fences {
  /** See `Terms.generation`. */
  generation: number;
  /** Calls that have no outcome yet, aborted ones too. */
  open = 0;
  readonly #core: Core;
  /** By key. Only the first has entered; the others wait for its outcome. */
  readonly #calls = new Map<string, Queue<OpenCall>>();
  /** By key, mismatches that were decided before this daemon made its call. */
  readonly #foregone = new Map<string, FenceOutcome[]>();

  constructor(core: Core) {
    this.#core = core;
    this.generation = core.log.applied;
  }

  enter(request: FenceCall, signal: AbortSignal | undefined): Promise<FenceSuccess> {
    const { key, label } = request;
    const foregone = this.#foregone.get(key);
    if (foregone?.length === 1) this.#foregone.delete(key);
    if (foregone) throw errorOf(foregone.shift() as FenceOutcome, label);
    if (this.open >= LIMITS.maxOpenFences)
      throw new OverlayError('OVERLOADED', `${this.open} fences are open already`);
    const call: OpenCall = { ...request, epoch: this.#core.roster.epoch, settlement: deferred() };
    const calls = this.#calls.get(key) ?? new Queue();
    this.#calls.set(key, calls);
    calls.push(call);
    this.open++;
    if (calls.length === 1) this.#contribute(call);
    watchSignal(call.settlement.promise, signal, (fired) => this.#abort(call, fired));
    return call.settlement.promise;
  }

  /** Returns whether it settled a call of this daemon. */
  apply(entry: LoggedEntry): boolean {
    const { self, fenceRelay } = this.#core;
    const outcome = unpack(entryBody(entry), fenceOutcome, 'a fence outcome');
    const { name: key } = outcome;
    fenceRelay.reset(key);
    if (!inRuns(outcome.to, self.rank)) return false;
    const calls = this.#calls.get(key);
    const call = calls?.shift();
    if (!calls || !call) {
      assert(outcome.result === 'mismatch', 'a fence ends only after all its living members have entered');
      this.#foregone.set(key, [...(this.#foregone.get(key) ?? []), outcome]);
      return false;
    }
    this.open--;
    if (outcome.result === 'ok') call.settlement.resolve({ outcome, entry });
    else call.settlement.reject(errorOf(outcome, call.label));
    if (calls.first) this.#contribute(calls.first);
    else this.#calls.delete(key);
    return true;
  }

  viewApplied(roster: Roster): void {
    for (const calls of this.#calls.values()) for (const { party } of calls) noteDeaths(party, roster);
  }

  newGeneration(index: number): void {
    this.generation = index;
    this.#core.fenceRelay.reset();
    for (const calls of this.#calls.values()) {
      this.#core.loop.mark('contribution-repeated');
      this.#contribute(calls.first as OpenCall);
    }
  }

  /** The calls keep their places, for the sake of the other members. */
  fail(error: OverlayError): void {
    for (const calls of this.#calls.values()) for (const { settlement } of calls) settlement.reject(error);
  }

  #contribute({ key, party, onFailure, epoch, data }: OpenCall): void {
    const { fenceRelay, self, log } = this.#core;
    const { members, asOf, lost } = party;
    fenceRelay.add({
      terms: { name: key, members, asOf, onFailure, epoch, lost: toRuns(lost), generation: this.generation },
      contributions: [[self.rank, log.applied, data]],
    });
  }

  /** The caller stops waiting, but it has entered: the round goes on, and its next call is for the next one. */
  #abort({ key, label, settlement, party }: OpenCall, signal: AbortSignal): void {
    const { loop, questions, roster, self, ending } = this.#core;
    if (ending.over) return;
    const reject = (absentees: number[] | null): void => {
      const others = party.members ? fromRuns(party.members) : roster.members;
      const failed = absentees ?? others.filter((rank) => rank !== self.rank);
      const state = absentees ? 'had not entered it' : 'may not have entered it';
      const who = failed.length > 0 ? `: ${nameRanks(failed)} ${state}` : '';
      settlement.reject(
        new OverlayError('ABORTED', `${label} was aborted${who}`, { failed, cause: signal.reason }),
      );
    };
    const timer = loop.after(ABSENTEES_TIMEOUT_MS, () => reject(null));
    const ask = async (): Promise<void> => {
      const answer = await questions.ask(this.#core.roster.root.rank, 'absentees', key);
      timer.cancel();
      reject(answer as number[] | null);
    };
    // By then the contributions that were lingering in relays have reached the root.
    loop.after(this.#core.fenceRelay.longestDelayMs, () => void ask().catch(() => reject(null)));
  }
}
