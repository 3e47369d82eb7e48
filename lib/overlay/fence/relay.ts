import type { Timer } from '../../runtime.ts';
import type { AppliedView } from '../consensus/log/applier.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import type { Loop } from '../link/loop.ts';
import type { Router } from '../messaging/router.ts';
import type { Peer } from '../types.ts';
import { pack } from '../wire/codec.ts';
import { type Bundle, type Contribution, type FenceParameters, readBundles } from '../wire/contributions.ts';
import { inRuns } from '../wire/ranks.ts';
import { RoutedKind } from '../wire/routed.ts';

/** A relay waits this long for its whole subtree. Then it passes on what it has, so that the root can say who is missing. */
const LINGER_MS = 10;
const MAX_MERGED_BYTES = 1024 * 1024;

export interface FenceRelayDeps {
  readonly loop: Pick<Loop, 'after' | 'wake'>;
  readonly self: Peer;
  readonly applied: Pick<AppliedView, 'roster'>;
  readonly router: Pick<Router, 'send'>;
  readonly radix: number;
  isRoot(): boolean;
}

/** The contributions to one fence that have not been passed on yet. */
interface Gathering {
  /** How many more contributions the subtree is expected to give. */
  missing: number;
  bytes: number;
  /** Undefined while all have been passed on. */
  bundles:
    | Map<string, { readonly terms: FenceParameters; readonly contributions: Contribution[] }>
    | undefined;
}

/**
 * Merges a subtree's contributions, so that a fence costs each link about one frame. This only saves
 * frames: the root alone decides, so the outcome does not depend on what is passed on when.
 */
export class FenceRelay {
  readonly #deps: FenceRelayDeps;
  readonly #gatherings = new Map<string, Gathering>();
  /** Those that hold contributions or wait for more. A turn looks at no others. */
  readonly #active = new Set<Gathering>();
  #subtree: { readonly roster: Roster; readonly ranks: readonly number[] } | undefined;
  #linger: Timer | undefined;

  constructor(deps: FenceRelayDeps) {
    this.#deps = deps;
  }

  /** The longest that relays can hold a contribution back on its way to the root. */
  get longestDelayMs(): number {
    const { applied, radix } = this.#deps;
    return LINGER_MS * Math.ceil(Math.log(applied.roster.size) / Math.log(radix));
  }

  receive(body: Buffer): void {
    for (const bundle of readBundles(body)) this.add(bundle);
  }

  add({ terms, contributions }: Bundle): void {
    const gathering = this.#gatherings.get(terms.name) ?? {
      missing: this.#expected(terms),
      bytes: 0,
      bundles: undefined,
    };
    this.#gatherings.set(terms.name, gathering);
    const key = JSON.stringify(terms);
    gathering.bundles ??= new Map();
    this.#active.add(gathering);
    const bundle = gathering.bundles.get(key) ?? { terms, contributions: [] };
    gathering.bundles.set(key, bundle);
    for (const contribution of contributions) {
      bundle.contributions.push(contribution);
      gathering.bytes += contribution[2]?.length ?? 0;
    }
    gathering.missing -= contributions.length;
    if (gathering.bytes >= MAX_MERGED_BYTES) this.#pass(gathering);
    this.#deps.loop.wake();
  }

  step(): void {
    for (const gathering of this.#active) {
      if (gathering.missing <= 0) this.#finish(gathering);
      else this.#linger ??= this.#deps.loop.after(LINGER_MS, () => this.#stopWaiting());
    }
  }

  /** Starts counting afresh: for one name when its round has ended, or for all when a generation has. */
  reset(name?: string): void {
    for (const each of name === undefined ? [...this.#gatherings.keys()] : [name]) {
      const gathering = this.#gatherings.get(each);
      if (gathering) this.#finish(gathering);
      this.#gatherings.delete(each);
    }
    if (this.#gatherings.size > 0) return;
    this.#linger?.cancel();
    this.#linger = undefined;
  }

  #stopWaiting(): void {
    this.#linger = undefined;
    for (const gathering of this.#active) gathering.missing = 0;
    this.#deps.loop.wake();
  }

  #expected({ members }: FenceParameters): number {
    const { self } = this.#deps;
    const { roster } = this.#deps.applied;
    if (roster.root.rank === self.rank) return 0;
    if (this.#subtree?.roster !== roster) this.#subtree = { roster, ranks: roster.tree.subtree(self.rank) };
    const { ranks } = this.#subtree;
    return members ? ranks.filter((rank) => inRuns(members, rank)).length : ranks.length;
  }

  #finish(gathering: Gathering): void {
    this.#active.delete(gathering);
    this.#pass(gathering);
  }

  #pass(gathering: Gathering): void {
    if (!gathering.bundles) return;
    const { self, router } = this.#deps;
    const { roster } = this.#deps.applied;
    const parent = roster.member(roster.tree.parent(self.rank)) ?? (this.#deps.isRoot() && self);
    if (parent) router.send(parent, RoutedKind.CONTRIBUTIONS, pack([...gathering.bundles.values()]));
    gathering.bundles = undefined;
    gathering.bytes = 0;
  }
}
