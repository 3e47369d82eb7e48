// Fences and groups as users see them: arguments are checked, and data is encoded and decoded.

import { OverlayError } from '../../errors.ts';
import { abortable } from '../../promises.ts';
import * as v from '../../valibot.ts';
import { abortSignal, checked, oneOf, optionsObject } from '../../validation.ts';
import { checkName, checkNotAborted, rankSchema } from '../arguments.ts';
import type { AppliedView } from '../consensus/log/applier.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import { LIMITS } from '../limits.ts';
import type { XcastSender } from '../messaging/xcast-sender.ts';
import type { CallOptions, FenceOptions, FenceResult, Group, GroupOptions } from '../types.ts';
import { borrowPayload, decodePayload, encodePayload } from '../wire/payload.ts';
import { fromRuns, type Runs, toRuns } from '../wire/ranks.ts';
import type { FenceCall, FenceCalls, FenceSuccess } from './calls.ts';
import { lostOf, noteDeaths, type Participants } from './participants.ts';

export interface CollectivesDeps {
  readonly self: { readonly rank: number };
  readonly applied: Pick<AppliedView, 'roster'>;
  readonly calls: Pick<FenceCalls, 'enter'>;
  readonly xcasts: Pick<XcastSender, 'send'>;
  readonly notifier: { checkOptions(what: string, options: CallOptions): void };
  /** Throws CLOSED if the daemon is closing. */
  checkOpen(): void;
}

const data = v.optional(v.unknown());
const members = v.optional(v.array(rankSchema, 'an array of ranks'));
const onFailure = v.nullish(oneOf('error', 'continue'), 'error');
const signal = v.optional(abortSignal);

const fenceOptions = optionsObject({ data, members, onFailure, signal });
const groupOptions = optionsObject({ members, onFailure, signal });
const groupFenceOptions = optionsObject({ data, onFailure, signal });

function enter(
  deps: CollectivesDeps,
  { key, label, participants }: Pick<FenceCall, 'key' | 'label' | 'participants'>,
  options: v.InferOutput<typeof groupFenceOptions>,
): Promise<FenceSuccess> {
  const encoded = options.data === undefined ? null : encodePayload(options.data, LIMITS.maxFenceDataBytes);
  deps.checkOpen();
  checkNotAborted(label, options);
  return deps.calls.enter(
    { key, label, participants, onFailure: options.onFailure, data: encoded },
    options.signal,
  );
}

function resultOf<T>({ outcome, entry }: FenceSuccess): FenceResult<T> {
  const decoded = new Map(outcome.data.map(([rank, bytes]) => [rank, decodePayload(bytes, true) as T]));
  return { data: decoded, failed: fromRuns(outcome.failed), epoch: entry.roster.epoch };
}

export class Collectives {
  readonly #deps: CollectivesDeps;
  /** Those of each open group, which have to learn of deaths. */
  readonly #groups = new Set<Participants>();

  constructor(deps: CollectivesDeps) {
    this.#deps = deps;
  }

  async fence<T>(name: string, given: FenceOptions<T>): Promise<FenceResult<T>> {
    checkName('the name of a fence', name);
    const options = checked('the options of fence', fenceOptions, given);
    const label = `the fence ${JSON.stringify(name)}`;
    const participants = this.#participantsOf(options.members);
    return enter(this.#deps, { key: `fence ${name}`, label, participants }, options).then(resultOf<T>);
  }

  async group(name: string, given: GroupOptions): Promise<Group> {
    checkName('the name of a group', name);
    const options = checked('the options of group', groupOptions, given);
    const label = `the forming of the group ${JSON.stringify(name)}`;
    const participants = this.#participantsOf(options.members);
    const success = await enter(this.#deps, { key: `group ${name}`, label, participants }, options);
    return new AgreedGroup(this.#deps, name, success, (own) => {
      this.#groups.add(own);
      return () => this.#groups.delete(own);
    });
  }

  viewApplied(roster: Roster): void {
    for (const participants of this.#groups) noteDeaths(participants, roster);
  }

  #participantsOf(ranks: readonly number[] | undefined): Participants {
    const { self } = this.#deps;
    const { roster } = this.#deps.applied;
    if (ranks === undefined) return { members: null, asOf: roster.epoch, lost: lostOf([]) };
    if (!ranks.includes(self.rank)) {
      throw new OverlayError('BAD_ARGUMENT', `members must include the caller's own rank, ${self.rank}`);
    }
    const lost = lostOf(ranks.filter((rank) => roster.record(rank)?.state === 'failed'));
    return { members: toRuns(ranks), asOf: null, lost };
  }
}

/** A group is the outcome of a fence: its members are those who entered, and its id is the outcome's index in the log. */
class AgreedGroup implements Group {
  readonly name: string;
  readonly id: number;
  readonly members: readonly number[];
  readonly failed: readonly number[];
  readonly #deps: CollectivesDeps;
  readonly #participants: Participants & { readonly members: Runs; readonly asOf: number };
  readonly #stopTracking: () => void;
  #closed = false;

  /** `trackDeaths` keeps `lost` up to date, until the function that it returns is called. */
  constructor(
    deps: CollectivesDeps,
    name: string,
    { outcome, entry }: FenceSuccess,
    trackDeaths: (participants: Participants) => () => void,
  ) {
    this.#deps = deps;
    this.name = name;
    this.id = entry.index;
    const lost = new Set(fromRuns(outcome.diedSince));
    const entered = toRuns([...fromRuns(outcome.to), ...lost]);
    this.members = Object.freeze(fromRuns(entered));
    this.failed = Object.freeze(fromRuns(outcome.failed));
    this.#participants = { members: entered, asOf: entry.roster.epoch, lost };
    this.#stopTracking = trackDeaths(this.#participants);
  }

  async fence<T>(name: string, given: Omit<FenceOptions<T>, 'members'> = {}): Promise<FenceResult<T>> {
    this.#checkOpen();
    checkName('the name of a fence', name);
    const options = checked(`the options of a group's fence`, groupFenceOptions, given);
    const label = `the fence ${JSON.stringify(name)} of the group ${JSON.stringify(this.name)}`;
    const participants = { ...this.#participants };
    return enter(this.#deps, { key: `${this.id} ${name}`, label, participants }, options).then(resultOf<T>);
  }

  async xcast(topic: string, payload: unknown, options: CallOptions = {}): Promise<void> {
    this.#checkOpen();
    checkName('topic', topic);
    this.#deps.checkOpen();
    checkNotAborted('the xcast', options);
    this.#deps.notifier.checkOptions('the xcast', options);
    const { members: ranks, asOf } = this.#participants;
    const sent = this.#deps.xcasts.send(topic, borrowPayload(payload), { ranks, asOf });
    await abortable(sent, options.signal, 'the xcast');
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#stopTracking();
    return Promise.resolve();
  }

  #checkOpen(): void {
    if (this.#closed) throw new OverlayError('CLOSED', `the group ${JSON.stringify(this.name)} is closed`);
  }
}
