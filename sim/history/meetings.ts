import type { Member } from '../../lib/overlay/member.ts';
import type { FailurePolicy, Group } from '../../lib/overlay/types.ts';
import { fenceOutcome } from './fence-loop.ts';
import type { Witness } from './witness.ts';

/** Asks some members to meet once, in a fence or in a group. */
export interface Invitation {
  readonly op: 'fence' | 'group';
  readonly name: string;
  readonly members: readonly number[];
  /** Of each member. */
  readonly incarnations: readonly number[];
  readonly onFailure: FailurePolicy;
  /** The view from which the members were chosen. */
  readonly epoch: number;
}

/** Attends meetings, one at a time. */
export class Meetings {
  readonly #daemon: Member;
  readonly #witness: Witness;
  readonly #joinedInEpoch = new Map<number, number>();
  #current: { readonly invitation: Invitation; readonly giveUp: AbortController } | undefined;

  constructor(daemon: Member, witness: Witness) {
    this.#daemon = daemon;
    this.#witness = witness;
    daemon.on('view', ({ epoch, changes }) => {
      for (const rank of changes.joined) this.#joinedInEpoch.set(rank, epoch);
      if (this.#current && this.#isSpoilt(this.#current.invitation)) this.#current.giveUp.abort();
    });
  }

  async attend(invitation: Invitation): Promise<void> {
    if (this.#isSpoilt(invitation)) return;
    const giveUp = new AbortController();
    this.#current = { invitation, giveUp };
    if (invitation.op === 'fence') await this.#fence(this.#daemon, invitation, giveUp.signal);
    else await this.#group(invitation, giveUp.signal);
    this.#current = undefined;
  }

  /** A new incarnation of an invited rank may not know of the meeting, and would be awaited for ever. */
  #isSpoilt({ members, epoch }: Invitation): boolean {
    return members.some((rank) => (this.#joinedInEpoch.get(rank) ?? -1) > epoch);
  }

  async #fence(scope: Member | Group, invitation: Invitation, signal: AbortSignal): Promise<void> {
    const { name, members, onFailure } = invitation;
    const data = { life: this.#witness.life, turn: 0, last: true };
    const options = { data, onFailure, signal, ...(scope === this.#daemon && { members }) };
    await this.#witness.call({ op: 'fence', name, turn: 0, onFailure, members }, async () =>
      fenceOutcome(await scope.fence(name, options)),
    );
  }

  async #group(invitation: Invitation, signal: AbortSignal): Promise<void> {
    const { name, members, onFailure } = invitation;
    let group: Group | undefined;
    await this.#witness.call({ op: 'group', name, turn: 0, onFailure, members }, async () => {
      group = await this.#daemon.group(name, { members, onFailure, signal });
      return { group: { id: group.id, members: group.members }, failed: group.failed };
    });
    if (!group) return;
    await this.#fence(group, { ...invitation, name: `${name}/inside`, members: group.members }, signal);
    await group.close();
  }
}
