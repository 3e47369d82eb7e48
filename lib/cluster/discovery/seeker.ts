import { messageOf, OverlayError } from '../../errors.ts';
import type { Runtime } from '../../runtime.ts';
import type { Daemon } from '../daemon.ts';
import { nameTaken } from '../membership.ts';
import type { ReplicaSettings } from '../options.ts';
import type { Poller, Reply } from './poller.ts';
import { type Answer, compareProgress, type Progress, type Question } from './protocol.ts';

type Seeking = Extract<Reply, { type: 'seeking' }>;
export type MemberReply = Extract<Reply, { type: 'member' }>;
type Ranked = Pick<Seeking, 'name' | 'progress'>;

/** The pause between two polls starts here, and doubles up to the time that a question may take. */
const FIRST_PAUSE_MS = 10;
/** A promise outlasts the asker's time for founding, even if their clocks differ. */
const PROMISE_ASKS = 2;
/** A join may have to wait until this replica's earlier daemon is evicted. */
const JOIN_TIMEOUTS = 3;

export interface SeekerDeps {
  readonly runtime: Pick<Runtime, 'now' | 'after' | 'log'>;
  readonly settings: Pick<ReplicaSettings, 'seeds' | 'expect' | 'name' | 'timeoutMs'>;
  readonly instance: string;
  readonly poller: Pick<Poller, 'poll' | 'ask' | 'askMs'>;
  progress(): Progress;
  /** Where the members were when this replica was last among them. */
  formerAddresses(): readonly string[];
  /** `allHoldState` is false if one of those who agreed has come back empty. */
  found(allHoldState: boolean): Daemon;
  join(options: {
    contacts: string[];
    rank: number | undefined;
    timeoutMs: number;
    signal: AbortSignal;
  }): Promise<Daemon>;
}

/** Below 0 if `a` is the better founder: the one with the newest state, and among equals the first name. */
function compareFounders(a: Ranked, b: Ranked): number {
  return compareProgress(b.progress, a.progress) || Number(a.name > b.name) - Number(a.name < b.name);
}

/** Below 0 if `a` is the overlay that goes on, should there be two. */
export function compareOverlays(a: Pick<MemberReply, 'members' | 'overlay'>, b: typeof a): number {
  return b.members - a.members || Number(a.overlay > b.overlay) - Number(a.overlay < b.overlay);
}

/**
 * Finds the cluster for a replica that is in no overlay: it joins through a seed that is a member, or else founds.
 *
 * To found, a replica needs the promise of `expect` replicas, itself among them. A replica promises only while it is
 * in no overlay and is not joining one, and only to one asker at a time, whose state is no older than its own. So when
 * `expect` is the number of replicas, no overlay exists at a founding, and the founder has the newest state.
 */
export class Seeker {
  readonly #deps: SeekerDeps;
  #isJoining = false;
  #promise: { readonly instance: string; readonly untilMs: number } | undefined;
  #replies: readonly Reply[] = [];
  #joinFailure: string | undefined;
  #pauseMs = 0;
  #wake: (() => void) | undefined;

  constructor(deps: SeekerDeps) {
    this.#deps = deps;
  }

  /** What the search has come to, in words for an error. */
  get summary(): string {
    const { settings, instance } = this.#deps;
    const words = this.#replies
      .filter((reply) => reply.type === 'failed' || reply.instance !== instance)
      .map(
        (reply) =>
          `${reply.address}: ${reply.type === 'failed' ? reply.detail : `${reply.name} is ${reply.type}`}`,
      );
    const inTouch = `${this.#seekersIn(this.#replies).length + 1} of the ${settings.expect} replicas that founding needs are in touch`;
    return [this.#joinFailure ?? inTouch, ...words.slice(0, 10)].join('; ');
  }

  /** Resolves to a daemon that is in the overlay. Rejects once `signal` has fired, or if only strangers answer. */
  async seek(signal: AbortSignal): Promise<Daemon> {
    const { runtime, settings, poller } = this.#deps;
    const wake = (): void => this.#wake?.();
    signal.addEventListener('abort', wake);
    try {
      for (this.#pauseMs = 0; ; await this.#pause(signal)) {
        const seeds = [...settings.seeds, ...this.#deps.formerAddresses()];
        const replies = await poller.poll(seeds, this.#statusQuestion);
        signal.throwIfAborted();
        this.#replies = replies;
        this.#refuseStrangers(replies);
        this.#refuseTwin(replies);
        const members = replies.filter((reply) => reply.type === 'member');
        const daemon = await (members.length > 0
          ? this.#join(members, signal)
          : this.#found(replies, signal));
        if (daemon) return daemon;
        runtime.log.debug({ state: this.summary }, 'still looking for the cluster');
      }
    } finally {
      signal.removeEventListener('abort', wake);
    }
  }

  /** To be called while the replica has no daemon. */
  answer(question: Question): Answer {
    const { settings, instance } = this.#deps;
    const { name } = settings;
    if (this.#isJoining) return { type: 'busy', name, instance };
    const progress = this.#deps.progress();
    const promised =
      question.type === 'promise' &&
      compareFounders(question, { name, progress }) < 0 &&
      this.#promiseTo(question.instance);
    const isNews = !this.#replies.some(
      (reply) => reply.type === 'seeking' && reply.instance === question.instance,
    );
    if (promised) this.#pauseMs = 0;
    if (promised || (isNews && question.instance !== instance && this.#pauseMs > FIRST_PAUSE_MS))
      this.#wake?.();
    return { type: 'seeking', name, instance, progress, promised };
  }

  #promisedTo(): string | undefined {
    const promise = this.#promise;
    return promise && this.#deps.runtime.now() < promise.untilMs ? promise.instance : undefined;
  }

  #promiseTo(instance: string): boolean {
    const { runtime, poller } = this.#deps;
    if ((this.#promisedTo() ?? instance) !== instance) return false;
    this.#promise = { instance, untilMs: runtime.now() + PROMISE_ASKS * poller.askMs };
    return true;
  }

  /** The other replicas that seek, each once. */
  #seekersIn(replies: readonly Reply[]): Seeking[] {
    const others = replies
      .filter((reply) => reply.type === 'seeking')
      .filter(({ name }) => name !== this.#deps.settings.name);
    return [...new Map(others.map((reply) => [reply.name, reply])).values()];
  }

  /** A replica that has never been a member, and that every other seed turns away, has the wrong secret. */
  #refuseStrangers(replies: readonly Reply[]): void {
    const others = replies.filter(
      (reply) => reply.type === 'failed' || reply.instance !== this.#deps.instance,
    );
    const isDenied =
      others.length > 0 && others.every((reply) => reply.type === 'failed' && reply.cause === 'denied');
    if (isDenied && this.#deps.progress()[0] === 0)
      throw new OverlayError('AUTH_FAILED', `no other seed holds this replica's secret (${this.summary})`);
  }

  /** Two of one name count as one, so the cluster might never be founded. The one with the older state gives way. */
  #refuseTwin(replies: readonly Reply[]): void {
    const { settings, instance } = this.#deps;
    const self = { name: instance, progress: this.#deps.progress() };
    const twin = replies.find(
      (reply) =>
        reply.type === 'seeking' &&
        reply.name === settings.name &&
        reply.instance !== instance &&
        compareFounders({ name: reply.instance, progress: reply.progress }, self) < 0,
    );
    if (twin) throw nameTaken(settings.name, twin.address);
  }

  async #join(members: readonly MemberReply[], signal: AbortSignal): Promise<Daemon | undefined> {
    const founder = this.#promisedTo();
    const [best] = members.filter(({ instance }) => (founder ?? instance) === instance).sort(compareOverlays);
    if (!best) return undefined;
    const contacts = members.filter(({ overlay }) => overlay === best.overlay).map(({ address }) => address);
    // The old rank may be what the last try failed for.
    const rank = this.#joinFailure === undefined ? (best.rank ?? undefined) : undefined;
    const timeoutMs = JOIN_TIMEOUTS * this.#deps.settings.timeoutMs;
    const watch = this.#watchContacts(contacts, signal);
    this.#isJoining = true;
    try {
      const daemon = await this.#deps.join({ contacts, rank, timeoutMs, signal: watch.signal });
      this.#promise = this.#joinFailure = undefined;
      return daemon;
    } catch (error) {
      this.#joinFailure = messageOf(error);
      return undefined;
    } finally {
      this.#isJoining = false;
      watch.stop();
    }
  }

  /** Its signal ends a join once no contact is a member any more: the cluster may need this replica to form again. */
  #watchContacts(contacts: readonly string[], outer: AbortSignal): { signal: AbortSignal; stop(): void } {
    const { runtime, poller } = this.#deps;
    const giveUp = new AbortController();
    const abort = (): void => giveUp.abort();
    let isWatching = true;
    const look = async (): Promise<void> => {
      const replies = await poller.poll(contacts, this.#statusQuestion);
      if (!isWatching) return;
      if (replies.some(({ type }) => type === 'member'))
        timer = runtime.after(poller.askMs, () => void look());
      else abort();
    };
    let timer = runtime.after(poller.askMs, () => void look());
    outer.addEventListener('abort', abort);
    const stop = (): void => {
      isWatching = false;
      timer.cancel();
      outer.removeEventListener('abort', abort);
    };
    return { signal: giveUp.signal, stop };
  }

  get #statusQuestion(): Question {
    const { settings, instance } = this.#deps;
    return { type: 'status', name: settings.name, instance };
  }

  async #found(replies: readonly Reply[], signal: AbortSignal): Promise<Daemon | undefined> {
    const { runtime, settings, instance, poller } = this.#deps;
    const self = { name: settings.name, progress: this.#deps.progress() };
    const others = this.#seekersIn(replies);
    const needed = settings.expect;
    this.#joinFailure = undefined;
    if (others.length + 1 < needed || replies.some(({ type }) => type === 'busy')) return undefined;
    if (others.some((other) => compareFounders(other, self) < 0) || !this.#promiseTo(instance))
      return undefined;
    const deadlineMs = runtime.now() + 1.5 * poller.askMs;
    const question = { type: 'promise', instance, ...self } as const;
    const answers = await Promise.all(others.map(({ address }) => poller.ask(address, question)));
    const backers = this.#seekersIn(answers).filter(({ promised }) => promised);
    const isInTime = runtime.now() < deadlineMs && !signal.aborted;
    this.#promise = undefined;
    if (!isInTime || backers.length + 1 < needed) return undefined;
    return this.#deps.found(backers.every(({ progress }) => progress[0] > 0));
  }

  #pause(signal: AbortSignal): Promise<void> {
    const { runtime, poller } = this.#deps;
    signal.throwIfAborted();
    this.#pauseMs = Math.min(Math.max(2 * this.#pauseMs, FIRST_PAUSE_MS), poller.askMs);
    return new Promise<void>((resolve) => {
      let timer = runtime.after(this.#pauseMs, resolve);
      // The first pause is kept even so, or two replicas could wake each other without end.
      this.#wake = () => {
        this.#wake = undefined;
        timer.cancel();
        timer = runtime.after(FIRST_PAUSE_MS, resolve);
      };
    }).then(() => (this.#wake = undefined));
  }
}
