import { assert } from '../../errors.ts';
import type { Loop } from '../link/loop.ts';
import type { PeerRole } from '../wire/messages.ts';
import type { Candidate } from './election/candidate.ts';
import type { ElectionWin, Root } from './root/root.ts';

/**
 * What a daemon does in the overlay. The state that only one role needs lives in that role, and ends with it.
 *
 *     follower ──> candidate ──> root
 *        ^─────────────┴──────────┘        Any role can become `leaving`, which is final.
 */
export type Role =
  | { readonly kind: 'follower' }
  | { readonly kind: 'candidate'; readonly candidate: Candidate }
  | { readonly kind: 'root'; readonly root: Root }
  /** It votes for nobody and confirms nothing, so every side of a partition can leave it out of the count. */
  | { readonly kind: 'leaving' };

export interface RolesDeps {
  readonly loop: Pick<Loop, 'mark' | 'log'>;
  /** Whether the view that admits this daemon has been confirmed. */
  isConfirmedMember(): boolean;
  makeCandidate(): Candidate;
  /** Without a win, it is the founder. */
  makeRoot(win?: ElectionWin): Root;
  /** Gives up the lease, and breaks the links to the children without a bye, so that they look for a root at once. */
  abdicate(): void;
}

/** Holds a daemon's role. Every change of role is one of the `become` methods here. */
export class Roles {
  readonly #deps: RolesDeps;
  #role: Role = { kind: 'follower' };

  constructor(deps: RolesDeps) {
    this.#deps = deps;
  }

  get current(): Role {
    return this.#role;
  }

  get root(): Root | undefined {
    return this.#role.kind === 'root' ? this.#role.root : undefined;
  }

  /** The role as peers are told it. */
  get announced(): PeerRole {
    const { kind } = this.#role;
    if (kind === 'root' || kind === 'leaving') return kind;
    return this.#deps.isConfirmedMember() ? 'member' : 'joining';
  }

  get isOutnumbered(): boolean {
    return this.#role.kind === 'candidate' && this.#role.candidate.priority[0];
  }

  becomeFounder(): void {
    assert(this.#role.kind === 'follower', 'an overlay is founded once');
    this.#role = { kind: 'root', root: this.#deps.makeRoot() };
  }

  becomeCandidate(): Candidate {
    assert(this.#role.kind === 'follower', 'only a follower stands for election');
    assert(this.#deps.isConfirmedMember(), 'only a confirmed member stands for election');
    const candidate = this.#deps.makeCandidate();
    this.#role = { kind: 'candidate', candidate };
    return candidate;
  }

  becomeRoot(win: ElectionWin): void {
    assert(this.#role.kind === 'candidate', 'only a candidate wins an election');
    const { loop } = this.#deps;
    loop.mark('took-over');
    loop.log.info({ term: win.term }, 'taking over as the root');
    this.#role = { kind: 'root', root: this.#deps.makeRoot(win) };
  }

  /** A candidate withdraws, or a root has learnt of a newer term. */
  becomeFollower(): void {
    const role = this.#role;
    assert(role.kind === 'candidate' || role.kind === 'root', 'only a candidate or a root steps down');
    if (role.kind === 'root') {
      this.#deps.loop.mark('root-deposed');
      role.root.close();
    }
    this.#role = { kind: 'follower' };
  }

  becomeLeaving(): void {
    const role = this.#role;
    assert(role.kind !== 'leaving', 'a daemon leaves once');
    this.#role = { kind: 'leaving' };
    if (role.kind !== 'root') return;
    role.root.close();
    this.#deps.abdicate();
  }
}
