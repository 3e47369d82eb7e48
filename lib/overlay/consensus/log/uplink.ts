import type { Core } from '../../core.ts';
import { Answer } from '../../link/answer.ts';
import type { Channel } from '../../link/channel.ts';
import { Hop } from '../../link/hop.ts';
import { compareViews, type Roster } from '../membership/roster.ts';
import type { Timer } from '../../../runtime.ts';
import { FrameType, typeOf } from '../../wire/frame.ts';
import { type Bye, bye, type Identity, type MessageOf } from '../../wire/messages.ts';
import { NO_STATUS, type Status, sameEdges, sameHeld, writeStatus } from './status.ts';

/** An orphan waits this long for a new parent before it troubles the root. */
const ADOPTION_WAIT_MS = 100;
/** Nobody waits for a fence outcome to be acknowledged, so that yields the way to the next fence. */
const LAZY_STATUS_MS = 20;

/** A child's link to its parent. The parent always dials: it gets the view that makes it the parent first. */
export class Uplink {
  readonly #core: Core;
  #parent: Identity | undefined;
  #hop = new Hop();
  /** A joiner can learn of its view from another caller, and then sends before its parent has called. */
  #awaited: { readonly nonce: string; readonly hop: Hop } | undefined;
  #answer: Answer | undefined;
  /** From the hello with which the parent adopted this daemon. */
  #adoptedIn = { term: 0, epoch: 0, serial: 0 };
  /** Runs while a new parent is expected. */
  #patience: Timer | undefined;
  #sent: { view: Roster | undefined; status: Status } = { view: undefined, status: NO_STATUS };
  #lazy: Timer | 'due' | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#awaitAdoption();
  }

  get orphaned(): boolean {
    return this.#answer ? !this.#answer.responsive : this.#patience === undefined;
  }

  /** The way to `parent`, the parent in the applied view. Undefined if a newer view has named another. */
  hopTo(parent: Identity): Hop | undefined {
    if (parent.nonce === this.#parent?.nonce) return this.#hop;
    if (compareViews(this.#core.roster, this.#adoptedIn) < 0) return undefined;
    if (parent.nonce !== this.#awaited?.nonce) this.#awaited = { nonce: parent.nonce, hop: new Hop() };
    return this.#awaited.hop;
  }

  adopt(channel: Channel, hello: MessageOf<'hello'>): void {
    const { log, voter, loop } = this.#core;
    const stale = compareViews(hello, this.#adoptedIn) < 0 || compareViews(hello, log.tip) < 0;
    const overtaken = hello.from.nonce === this.#parent?.nonce && hello.serial < this.#adoptedIn.serial;
    if (stale || overtaken || hello.term < voter.promised) {
      loop.mark('stale-parent-refused');
      return channel.close(bye('superseded'));
    }
    voter.raise(hello.term);
    if (this.#answer && hello.from.nonce !== this.#parent?.nonce) loop.mark('adopted-before-noticing');
    this.#answer?.close(bye('superseded'));
    if (hello.from.nonce !== this.#parent?.nonce) {
      this.#hop = hello.from.nonce === this.#awaited?.nonce ? this.#awaited.hop : new Hop();
    }
    this.#awaited = undefined;
    this.#parent = hello.from;
    this.#adoptedIn = hello;
    this.#sent = { view: undefined, status: NO_STATUS };
    this.#answer = this.#answerParent(channel, hello);
    if (this.#hop.attach(channel)) this.#core.mend(hello.from.rank);
    loop.wake();
  }

  drop(): void {
    this.#answer?.close(bye('superseded'));
  }

  /** Tells the parent what is new in `status`. Entries up to `awaited` have someone waiting for them. */
  report(view: Roster, status: Status, awaited: number): void {
    if (!this.#answer) return;
    const sent = this.#sent.view === view ? this.#sent.status : NO_STATUS;
    const onlyIndex =
      sent.pulse === status.pulse && sameHeld(sent.held, status.held) && sameEdges(sent.edges, status.edges);
    if (onlyIndex && sent.index === status.index) return;
    if (onlyIndex && sent.index !== null && sent.index >= awaited && this.#lazy !== 'due') {
      this.#lazy ??= this.#core.loop.after(LAZY_STATUS_MS, () => {
        this.#lazy = 'due';
        this.#core.loop.wake();
      });
      return;
    }
    if (this.#lazy !== 'due') this.#lazy?.cancel();
    this.#lazy = undefined;
    this.#sent = { view, status };
    this.#answer.channel.tell(writeStatus(status, view, this.#core.clock.now()));
  }

  #answerParent(channel: Channel, hello: MessageOf<'hello'>): Answer {
    const core = this.#core;
    const { lease, branch, router } = core;
    return new Answer(core, channel, hello, {
      pinged: ({ pulse, vouchedAtMs }) => {
        if (lease.inherit(pulse, vouchedAtMs)) branch.pingChildren();
      },
      message: (message) => {
        if (message.type === 'commit') branch.commit(message.stable, message.held);
      },
      frame: (frame) => {
        const isEntry = typeOf(frame) === FrameType.ENTRY;
        if (isEntry || hello.from.nonce === core.log.tip.root.nonce) lease.heardRoot();
        if (isEntry) core.receiveEntry(frame);
        else router.receive(frame, hello.from.rank);
      },
      ended: (lastWord) => this.#ended(lastWord),
    });
  }

  #ended(lastWord: Bye | undefined): void {
    this.#answer = undefined;
    this.#hop.detach();
    this.#patience?.cancel();
    this.#patience = undefined;
    // Any other parent's death is noticed from above, and brings a new parent.
    if (lastWord || this.#parent?.nonce !== this.#core.log.tip.root.nonce) this.#awaitAdoption();
  }

  #awaitAdoption(): void {
    const { loop, timing } = this.#core;
    this.#patience = loop.after(Math.min(ADOPTION_WAIT_MS, timing.graceMs), () => {
      this.#patience = undefined;
      loop.wake();
    });
  }
}
