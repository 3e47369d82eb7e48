import { HOST_PROBING_MS, type Timer } from '../../../runtime.ts';
import type { Channel } from '../../link/channel.ts';
import { Hop } from '../../link/hop.ts';
import type { InboundLink } from '../../link/inbound-link.ts';
import type { Links } from '../../link/links.ts';
import type { Timekeeping } from '../../link/timekeeping.ts';
import { FrameType, typeOf } from '../../wire/frame.ts';
import { type Bye, bye, type Hello, type Identity } from '../../wire/messages.ts';
import type { RootWatch } from '../election/root-watch.ts';
import type { Term } from '../election/term.ts';
import type { Isolation } from '../membership/isolation.ts';
import type { Lease } from '../membership/lease.ts';
import { compareViews, type Roster } from '../membership/roster.ts';
import type { Log } from './log.ts';
import type { Replicator } from './replicator.ts';
import { ReportWait } from './report-wait.ts';
import { type Status, sameEdges, sameHeld, sameRanks, writeStatus } from './status.ts';

/** A daemon without a parent waits this long for a new one before it calls the root. */
const ADOPTION_WAIT_MS = 100;
/** A status that nobody is waiting for is put off for this long, so that it does not delay the next fence. */
const LAZY_STATUS_MS = 20;

export interface UplinkDeps extends Timekeeping {
  readonly links: Pick<Links, 'accept' | 'lifelines'>;
  readonly log: Pick<Log, 'tip' | 'awaited'>;
  readonly term: Pick<Term, 'promised' | 'raise'>;
  readonly rootWatch: Pick<RootWatch, 'heard'>;
  readonly isolation: Pick<Isolation, 'countSilence'>;
  readonly lease: Pick<Lease, 'inherit'>;
  readonly replicator: Pick<Replicator, 'receive' | 'receiveCommit' | 'pingChildren'>;
  receiveRouted(frame: Buffer, neighbour: number): void;
  /** The link is back on a new connection, and the old one may have lost frames. */
  linkMended(neighbour: number): void;
}

/** A child's link to its parent. It is always the parent that dials, because the view that pairs them reaches it first. */
export class Uplink {
  readonly #deps: UplinkDeps;
  readonly #wait: ReportWait;
  #parent: Identity | undefined;
  #link: InboundLink | undefined;
  #hop = new Hop();
  /** Frames for a parent that has not called yet. A joiner can learn of its view from another caller, and send at once. */
  #expectedParent: { readonly nonce: string; readonly hop: Hop } | undefined;
  /** From the hello with which the parent adopted this daemon. */
  #adoptedIn = { term: 0, epoch: 0, serial: 0 };
  /** Runs while a new parent is expected. */
  #adoptionWait: Timer | undefined;
  #sent: { readonly view: Roster; readonly status: Status } | undefined;
  #lazyStatus: Timer | 'due' | undefined;

  constructor(deps: UplinkDeps) {
    this.#deps = deps;
    this.#wait = new ReportWait(deps);
    this.#awaitAdoption();
  }

  get orphaned(): boolean {
    return this.#link ? !this.#link.responsive : this.#adoptionWait === undefined;
  }

  /** The way to `parent`, which is the parent in `view`. Undefined if a newer view has named another. */
  hopTo(parent: Identity, view: Roster): Hop | undefined {
    if (parent.nonce === this.#parent?.nonce) return this.#hop;
    if (compareViews(view, this.#adoptedIn) < 0) return undefined;
    if (parent.nonce !== this.#expectedParent?.nonce)
      this.#expectedParent = { nonce: parent.nonce, hop: new Hop() };
    return this.#expectedParent.hop;
  }

  /** Takes the caller as the parent, unless its view is older than one that this daemon knows. */
  accept(channel: Channel, hello: Hello): void {
    const { log, term, loop } = this.#deps;
    const { from } = hello;
    const isSameParent = from.nonce === this.#parent?.nonce;
    const stale = compareViews(hello, this.#adoptedIn) < 0 || compareViews(hello, log.tip) < 0;
    const overtaken = isSameParent && hello.serial < this.#adoptedIn.serial;
    if (stale || overtaken || hello.term < term.promised) {
      loop.mark('stale-parent-refused');
      return channel.close(bye('superseded'));
    }
    term.raise(hello.term);
    if (this.#link && !isSameParent) loop.mark('adopted-before-noticing');
    this.drop();
    if (!isSameParent)
      this.#hop = from.nonce === this.#expectedParent?.nonce ? this.#expectedParent.hop : new Hop();
    this.#expectedParent = undefined;
    this.#parent = from;
    this.#adoptedIn = hello;
    this.#sent = undefined;
    this.#link = this.#openLink(channel, hello);
    if (this.#hop.attach(channel)) this.#deps.linkMended(from.rank);
    loop.wake();
  }

  /** Returns false if there is no link to probe. */
  probeParent(idleMs: number | null): boolean {
    this.#link?.channel.probeHost(idleMs);
    if (this.#parent)
      this.#deps.links.lifelines.probeParent(this.#parent, idleMs, () => this.#parentFellSilent());
    return this.#link !== undefined;
  }

  drop(): void {
    this.#link?.close(bye('superseded'));
  }

  /** Tells the parent the status of this daemon's subtree in the newest view, if it has changed. */
  report(status: Status): void {
    if (!this.#link) return;
    const { log, loop, clock } = this.#deps;
    const view = log.tip;
    const sent = this.#sent?.view === view ? this.#sent.status : undefined;
    const edgesAreKnown = sameEdges(sent?.edges ?? [], status.edges);
    if (!this.#wait.admits(status) && edgesAreKnown) return;
    const onlyIndex =
      sent?.pulse === status.pulse &&
      edgesAreKnown &&
      sameHeld(sent.held, status.held) &&
      sameRanks(sent.unreported, status.unreported);
    if (onlyIndex && sent.index === status.index) return;
    if (onlyIndex && sent.index >= log.awaited && this.#lazyStatus !== 'due') {
      this.#lazyStatus ??= loop.after(LAZY_STATUS_MS, () => {
        this.#lazyStatus = 'due';
        loop.wake();
      });
      return;
    }
    if (this.#lazyStatus !== 'due') this.#lazyStatus?.cancel();
    this.#lazyStatus = undefined;
    this.#sent = { view, status };
    this.#link.channel.tell(writeStatus(status, view, clock.now()));
  }

  #openLink(channel: Channel, hello: Hello): InboundLink {
    const { links, lease, log, replicator, rootWatch } = this.#deps;
    return links.accept(channel, hello, {
      pinged: (ping) => {
        if (lease.inherit(ping)) replicator.pingChildren();
      },
      message: (message) => {
        if (message.type === 'commit') replicator.receiveCommit(message);
      },
      frame: (frame) => {
        const isEntry = typeOf(frame) === FrameType.ENTRY;
        if (isEntry || hello.from.nonce === log.tip.root.nonce) rootWatch.heard();
        if (isEntry) replicator.receive(frame);
        else this.#deps.receiveRouted(frame, hello.from.rank);
      },
      ended: (lastWord) => this.#ended(lastWord),
    });
  }

  #ended(lastWord: Bye | undefined): void {
    // While the overlay is suspended, only this link shows that the machines above are still there.
    this.#deps.clock.setSuspended(false);
    if (this.#link?.channel.timedOut) this.#parentFellSilent();
    this.#link = undefined;
    this.#hop.detach();
    this.#adoptionWait?.cancel();
    this.#adoptionWait = undefined;
    // If the link to the root breaks, nobody above will send a new parent, so the search for a root starts at once.
    if (lastWord || this.#parent?.nonce !== this.#deps.log.tip.root.nonce) this.#awaitAdoption();
  }

  #parentFellSilent(): void {
    const { clock, isolation, loop } = this.#deps;
    clock.setSuspended(false);
    isolation.countSilence(HOST_PROBING_MS);
    loop.wake();
  }

  #awaitAdoption(): void {
    const { loop, timing } = this.#deps;
    this.#adoptionWait = loop.after(Math.min(ADOPTION_WAIT_MS, timing.graceMs), () => {
      this.#adoptionWait = undefined;
      loop.wake();
    });
  }
}
