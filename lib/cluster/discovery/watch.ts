import type { Runtime, Timer } from '../../runtime.ts';
import type { Daemon } from '../daemon.ts';
import type { ClusterLog } from '../log/log.ts';
import type { ReplicaSettings } from '../options.ts';
import type { Poller, Reply } from './poller.ts';
import { compareOverlays } from './seeker.ts';

/** The time that an isolated overlay gets to mend itself once all replicas are within reach, in keepalive timeouts. */
const MENDING_TIMEOUTS = 2;

export interface SeedWatchDeps {
  readonly runtime: Pick<Runtime, 'now' | 'after'>;
  readonly settings: Pick<ReplicaSettings, 'seeds' | 'expect' | 'timeoutMs'>;
  readonly self: { readonly name: string; readonly instance: string };
  readonly poller: Pick<Poller, 'poll' | 'askMs'>;
  readonly log: Pick<ClusterLog, 'members'>;
  readonly stay: {
    readonly isMember: boolean;
    readonly daemon: Pick<Daemon, 'overlayId' | 'isolated'>;
    abandon(): void;
  };
}

/**
 * Asks the seeds whether this replica's overlay is still the one to be in, and abandons it if not. That is always safe:
 * to the others it is a death, and the replica keeps its state.
 */
export class SeedWatch {
  readonly #deps: SeedWatchDeps;
  #timer: Timer | undefined;
  #askedAtMs: number;
  /** Since when this daemon has been isolated, although all replicas answer and none is a member in touch. */
  #stuckSinceMs: number | undefined;
  #isOver = false;

  constructor(deps: SeedWatchDeps) {
    this.#deps = deps;
    this.#askedAtMs = deps.runtime.now();
    this.#lookLater();
  }

  stop(): void {
    this.#isOver = true;
    this.#timer?.cancel();
  }

  #lookLater(): void {
    const { runtime, poller } = this.#deps;
    this.#timer = runtime.after(poller.askMs, () => void this.#look());
  }

  async #look(): Promise<void> {
    const { stay } = this.#deps;
    if (!stay.daemon.isolated) this.#stuckSinceMs = undefined;
    const mustGo = await (stay.daemon.isolated ? this.#waitsInVain() : this.#isOutranked());
    if (this.#isOver) return;
    if (mustGo) stay.abandon();
    else this.#lookLater();
  }

  /** An isolated daemon would wait for the whole outage limit, though what it waits for may be gone for good. */
  async #waitsInVain(): Promise<boolean> {
    const { runtime, settings, self, poller, log, stay } = this.#deps;
    const addresses = [...settings.seeds, ...log.members.all.map(({ address }) => address)];
    const replies = await poller.poll(addresses, { type: 'status', ...self });
    const answers = replies
      .filter((reply) => reply.type !== 'failed')
      .filter(({ name }) => name !== self.name);
    const others = [...new Map(answers.map((answer) => [answer.name, answer])).values()];
    const members = others.filter((other) => other.type === 'member');
    const seekers = others.filter(({ type }) => type === 'seeking').length;
    const size = Math.max(settings.expect, log.members.all.length);
    if (members.length === 0 && others.length + 1 >= size) this.#stuckSinceMs ??= runtime.now();
    else this.#stuckSinceMs = undefined;
    const isStuck = runtime.now() - (this.#stuckSinceMs ?? Infinity) >= MENDING_TIMEOUTS * settings.timeoutMs;
    const isEvicted = members.some(({ listsAsker }) => !listsAsker);
    return stay.daemon.isolated && (isEvicted || 2 * seekers >= size || isStuck);
  }

  /** If `expect` is too low, some replicas can found a second overlay. So a member asks the seeds that are no members. */
  async #isOutranked(): Promise<boolean> {
    const { runtime, settings, self, poller, log, stay } = this.#deps;
    if (!stay.isMember || runtime.now() - this.#askedAtMs < settings.timeoutMs) return false;
    this.#askedAtMs = runtime.now();
    const addresses = new Set(log.members.all.map(({ address }) => address));
    const replies = await poller.poll(settings.seeds, { type: 'status', ...self }, addresses);
    const own = { overlay: stay.daemon.overlayId, members: log.members.all.length };
    const outranks = (reply: Reply): boolean =>
      reply.type === 'member' && reply.overlay !== own.overlay && compareOverlays(reply, own) < 0;
    return stay.isMember && replies.some(outranks);
  }
}
