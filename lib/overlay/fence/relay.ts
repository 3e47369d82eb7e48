import type { Core } from '../core.ts';
import type { Roster } from '../consensus/membership/roster.ts';
import type { Timer } from '../../runtime.ts';
import { inRuns } from '../wire/ranks.ts';
import { RoutedKind } from '../wire/routed.ts';
import { pack } from '../wire/codec.ts';
import { type Bundle, type Contribution, readBundles, type Terms } from './bundle.ts';

/** After this, what has come goes up without the rest, so that the root can say who is missing. */
const LINGER_MS = 10;
const MAX_MERGED_BYTES = 1024 * 1024;

interface Gathering {
  /** How many more contributions the subtree is expected to give. */
  missing: number;
  bytes: number;
  readonly bundles: Map<string, { readonly terms: Terms; readonly contributions: Contribution[] }>;
}

/**
 * Merges a subtree's contributions, so that a fence costs each link about one frame. It is only an economy:
 * the root alone decides, and it makes no difference to the outcome what is passed on when.
 */
export class FenceRelay {
  readonly #core: Core;
  readonly #gatherings = new Map<string, Gathering>();
  #subtree: { readonly roster: Roster; readonly ranks: readonly number[] } | undefined;
  #linger: Timer | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  /** The longest that relays can hold a contribution back on its way to the root. */
  get longestDelayMs(): number {
    const { roster, settings } = this.#core;
    return LINGER_MS * Math.ceil(Math.log(roster.size) / Math.log(settings.radix));
  }

  receive(body: Buffer): void {
    for (const bundle of readBundles(body)) this.add(bundle);
  }

  add({ terms, contributions }: Bundle): void {
    const gathering = this.#gatherings.get(terms.name) ?? {
      missing: this.#expected(terms),
      bytes: 0,
      bundles: new Map(),
    };
    this.#gatherings.set(terms.name, gathering);
    const key = JSON.stringify(terms);
    const bundle = gathering.bundles.get(key) ?? { terms, contributions: [] };
    gathering.bundles.set(key, bundle);
    for (const contribution of contributions) {
      bundle.contributions.push(contribution);
      gathering.bytes += contribution[2]?.length ?? 0;
    }
    gathering.missing -= contributions.length;
    if (gathering.bytes >= MAX_MERGED_BYTES) this.#pass(gathering);
    this.#core.loop.wake();
  }

  step(): void {
    for (const gathering of this.#gatherings.values()) {
      if (gathering.missing <= 0) this.#pass(gathering);
      else this.#linger ??= this.#core.loop.after(LINGER_MS, () => this.#stopWaiting());
    }
  }

  /** A round of this name has ended, or without a name, a generation has. */
  reset(name?: string): void {
    for (const each of name === undefined ? [...this.#gatherings.keys()] : [name]) {
      const gathering = this.#gatherings.get(each);
      if (gathering) this.#pass(gathering);
      this.#gatherings.delete(each);
    }
    if (this.#gatherings.size > 0) return;
    this.#linger?.cancel();
    this.#linger = undefined;
  }

  #stopWaiting(): void {
    this.#linger = undefined;
    for (const gathering of this.#gatherings.values()) gathering.missing = 0;
    this.#core.loop.wake();
  }

  #expected({ members }: Terms): number {
    const { roster, self } = this.#core;
    if (roster.root.rank === self.rank) return 0;
    if (this.#subtree?.roster !== roster) this.#subtree = { roster, ranks: roster.tree.subtree(self.rank) };
    const { ranks } = this.#subtree;
    return members ? ranks.filter((rank) => inRuns(members, rank)).length : ranks.length;
  }

  #pass(gathering: Gathering): void {
    if (gathering.bundles.size === 0) return;
    const { roster, self, router, root } = this.#core;
    const parent = roster.member(roster.tree.parent(self.rank)) ?? (root && self);
    if (parent) router.send(parent, RoutedKind.CONTRIBUTIONS, pack([...gathering.bundles.values()]));
    gathering.bundles.clear();
    gathering.bytes = 0;
  }
}
