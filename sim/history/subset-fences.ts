import type { Member } from '../../lib/overlay/member.ts';
import type { FailurePolicy, Group } from '../../lib/overlay/types.ts';
import { fenceOutcome } from './fence-loop.ts';
import type { HistoryRecorder } from './recorder.ts';

/** Asks some of the members to enter one fence, or to form one group. */
export interface Invitation {
  readonly op: 'fence' | 'group';
  readonly name: string;
  readonly members: readonly number[];
  /** The incarnation of each of `members`. */
  readonly incarnations: readonly number[];
  readonly onFailure: FailurePolicy;
  /** The view from which the members were chosen. */
  readonly epoch: number;
}

/** The workload's `meeting` activity: it enters the fences and groups that this daemon is invited to, one at a time. */
export class SubsetFences {
  readonly #daemon: Member;
  readonly #recorder: HistoryRecorder;
  readonly #joinedInEpoch = new Map<number, number>();
  #current: { readonly invitation: Invitation; readonly giveUp: AbortController } | undefined;

  constructor(daemon: Member, recorder: HistoryRecorder) {
    this.#daemon = daemon;
    this.#recorder = recorder;
    daemon.on('view', ({ epoch, changes }) => {
      for (const rank of changes.joined) this.#joinedInEpoch.set(rank, epoch);
      if (this.#current && this.#isOutdated(this.#current.invitation)) this.#current.giveUp.abort();
    });
  }

  async accept(invitation: Invitation): Promise<void> {
    if (this.#isOutdated(invitation)) return;
    const giveUp = new AbortController();
    this.#current = { invitation, giveUp };
    if (invitation.op === 'fence') await this.#fence(this.#daemon, invitation, giveUp.signal);
    else await this.#group(invitation, giveUp.signal);
    this.#current = undefined;
  }

  /** A new incarnation of an invited rank may not have the invitation, and would be awaited for ever. */
  #isOutdated({ members, epoch }: Invitation): boolean {
    return members.some((rank) => (this.#joinedInEpoch.get(rank) ?? -1) > epoch);
  }

  async #fence(scope: Member | Group, invitation: Invitation, signal: AbortSignal): Promise<void> {
    const { name, members, onFailure } = invitation;
    const data = { life: this.#recorder.life, turn: 0, last: true };
    const options = { data, onFailure, signal, ...(scope === this.#daemon && { members }) };
    await this.#recorder.call({ op: 'fence', name, turn: 0, onFailure, members }, async () =>
      fenceOutcome(await scope.fence(name, options)),
    );
  }

  async #group(invitation: Invitation, signal: AbortSignal): Promise<void> {
    const { name, members, onFailure } = invitation;
    let group: Group | undefined;
    await this.#recorder.call({ op: 'group', name, turn: 0, onFailure, members }, async () => {
      group = await this.#daemon.group(name, { members, onFailure, signal });
      return { group: { id: group.id, members: group.members }, failed: group.failed };
    });
    if (!group) return;
    await this.#fence(group, { ...invitation, name: `${name}/inside`, members: group.members }, signal);
    await group.close();
  }
}
