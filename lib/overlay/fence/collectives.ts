// Fences and groups as callers see them: arguments checked, data decoded.
import { checkChoice, checkKeys, checkName, checkRank, refuse } from '../../arguments.ts';
import type { Core } from '../core.ts';
import { OverlayError } from '../../errors.ts';
import { LIMITS } from '../limits.ts';
import { abortable } from '../../promises.ts';
import type { CallOptions, FenceOptions, FenceResult, Group, GroupOptions } from '../types.ts';
import { borrowPayload, decodePayload, encodePayload } from '../wire/payload.ts';
import { fromRuns, toRuns } from '../wire/ranks.ts';
import type { FenceSuccess } from './fences.ts';
import { noteDeaths, type Party } from './party.ts';

function partyOf({ roster, self }: Core, members: readonly number[] | undefined): Party {
  if (members === undefined) return { members: null, asOf: roster.epoch, lost: new Set() };
  if (!Array.isArray(members)) refuse('members', 'an array of ranks', members);
  for (const rank of members) checkRank('each of members', rank);
  if (!members.includes(self.rank)) {
    throw new OverlayError('BAD_ARGUMENT', `members must include the caller's own rank, ${self.rank}`);
  }
  const lost = new Set(members.filter((rank) => roster.slot(rank)?.state === 'failed'));
  return { members: toRuns(members), asOf: null, lost };
}

function enter(
  core: Core,
  key: string,
  label: string,
  party: Party,
  options: FenceOptions,
): Promise<FenceSuccess> {
  const onFailure = checkChoice('onFailure', options.onFailure ?? 'error', ['error', 'continue']);
  const data = options.data === undefined ? null : encodePayload(options.data, LIMITS.maxFenceDataBytes);
  core.ending.checkCall(label, options);
  return core.fences.enter({ key, label, party, onFailure, data }, options.signal);
}

function resultOf<T>({ outcome, entry }: FenceSuccess): FenceResult<T> {
  const data = new Map(outcome.data.map(([rank, bytes]) => [rank, decodePayload(bytes, true) as T]));
  return { data, failed: fromRuns(outcome.failed), epoch: entry.roster.epoch };
}

export async function fence<T>(core: Core, name: string, options: FenceOptions<T>): Promise<FenceResult<T>> {
  checkName('the name of a fence', name);
  checkKeys('the options of fence', options, ['data', 'members', 'onFailure', 'signal']);
  const label = `the fence ${JSON.stringify(name)}`;
  return resultOf(await enter(core, `fence ${name}`, label, partyOf(core, options.members), options));
}

export async function group(core: Core, name: string, options: GroupOptions): Promise<Group> {
  checkName('the name of a group', name);
  checkKeys('the options of group', options, ['members', 'onFailure', 'signal']);
  const label = `the forming of the group ${JSON.stringify(name)}`;
  return new AgreedGroup(
    core,
    name,
    await enter(core, `group ${name}`, label, partyOf(core, options.members), options),
  );
}

/** A group is the outcome of a fence: its members are those who entered, and its id is its place in the log. */
class AgreedGroup implements Group {
  readonly name: string;
  readonly id: number;
  readonly members: readonly number[];
  readonly failed: readonly number[];
  readonly #core: Core;
  readonly #party: Party & { readonly members: object; readonly asOf: number };
  readonly #unwatch: () => void;
  #closed = false;

  constructor(core: Core, name: string, { outcome, entry }: FenceSuccess) {
    this.#core = core;
    this.name = name;
    this.id = entry.index;
    const lost = new Set(fromRuns(outcome.diedSince));
    const members = toRuns([...fromRuns(outcome.to), ...lost]);
    this.members = Object.freeze(fromRuns(members));
    this.failed = Object.freeze(fromRuns(outcome.failed));
    this.#party = { members, asOf: entry.roster.epoch, lost };
    this.#unwatch = core.applier.watchViews((roster) => noteDeaths(this.#party, roster));
  }

  async fence<T>(name: string, options: Omit<FenceOptions<T>, 'members'> = {}): Promise<FenceResult<T>> {
    this.#checkOpen();
    checkName('the name of a fence', name);
    checkKeys(`the options of a group's fence`, options, ['data', 'onFailure', 'signal']);
    const label = `the fence ${JSON.stringify(name)} of the group ${JSON.stringify(this.name)}`;
    const party = { ...this.#party, lost: new Set(this.#party.lost) };
    return resultOf(await enter(this.#core, `${this.id} ${name}`, label, party, options));
  }

  async xcast(topic: string, payload: unknown, options: CallOptions = {}): Promise<void> {
    this.#checkOpen();
    checkName('topic', topic);
    this.#core.ending.checkCall('the xcast', options);
    const { members: ranks, asOf } = this.#party;
    await abortable(
      this.#core.xcasts.send(topic, borrowPayload(payload), { ranks, asOf }),
      options.signal,
      'the xcast',
    );
  }

  close(): Promise<void> {
    this.#closed = true;
    this.#unwatch();
    return Promise.resolve();
  }

  #checkOpen(): void {
    if (this.#closed) throw new OverlayError('CLOSED', `the group ${JSON.stringify(this.name)} is closed`);
  }
}
