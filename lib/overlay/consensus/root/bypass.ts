import type { Timer } from '../../../runtime.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import { Downlink, type DownlinkDeps } from '../log/downlink.ts';
import type { Log } from '../log/log.ts';
import type { Progress } from '../log/status.ts';
import type { MemberRecord } from '../membership/roster.ts';

/** The share of a grace period for which the tree gets a further chance, before the root dials a member itself. */
const WAIT_GRACES = 1 / 2;

export interface BypassDeps extends DownlinkDeps, Pick<Timekeeping, 'timing'> {
  readonly log: DownlinkDeps['log'] & Pick<Log, 'tip' | 'stableView'>;
}

interface Feed {
  readonly timer: Timer;
  downlink?: Downlink;
}

/**
 * Sends the log straight to the members that a view has not reached through the tree. Otherwise one silent daemon near
 * the root could keep a majority from holding the view that evicts another.
 */
export class Bypass {
  readonly #deps: BypassDeps;
  /** By nonce. */
  readonly #feeds = new Map<string, Feed>();

  constructor(deps: BypassDeps) {
    this.#deps = deps;
  }

  /** Serves these members from now on, and no others. */
  serve(members: readonly MemberRecord[]): void {
    const { stableView } = this.#deps.log;
    // A joiner has no vote yet, and needs its parent anyway.
    const wanted = new Map(members.filter((each) => stableView.has(each)).map((each) => [each.nonce, each]));
    for (const [nonce, { timer, downlink }] of this.#feeds) {
      if (wanted.has(nonce)) continue;
      timer.cancel();
      downlink?.link.close();
      this.#feeds.delete(nonce);
    }
    for (const [nonce, member] of wanted)
      if (!this.#feeds.has(nonce)) this.#feeds.set(nonce, this.#open(member));
  }

  /** Undefined unless the member has reported in the newest view. */
  progressOf({ nonce }: MemberRecord): Progress | undefined {
    const status = this.#feeds.get(nonce)?.downlink?.statusIn(this.#deps.log.tip);
    return status?.unreported.length === 0 ? status : undefined;
  }

  /** Sends the new entries, and then `commit`. */
  feed(commit: Buffer | undefined): void {
    const { tip } = this.#deps.log;
    for (const { downlink } of this.#feeds.values())
      if (downlink && tip.has(downlink.link.peer)) downlink.feed(commit);
  }

  #open(member: MemberRecord): Feed {
    const deps = this.#deps;
    const feed: Feed = {
      timer: deps.loop.after(deps.timing.graceMs * WAIT_GRACES, () => {
        deps.loop.mark('tree-bypassed');
        feed.downlink = new Downlink(deps, member, 'feed');
      }),
    };
    return feed;
  }
}
