// Puts what the hosts of one world announce into one order, by sends among those hosts alone.
//
// Batches of notices are merged on their way up a tree of the hosts. The host at the top makes a round of those
// that it has, and sends it down. Once every host holds the round it is committed, and the top says so with the
// next one. Only one round is open at a time, and only a committed round is applied. So whatever any rank has
// seen is held by all living hosts, and any of them can take the top's place without asking the others: it
// proposes the round that it holds, if it holds one, and every host sends its open batch again.
//
// The tree changes when the job log says that a host is lost. The number of lost hosts is the tree's epoch.
// A message tells its sender's state and not a change, so it can be sent again whenever one may have been lost,
// and one that a later message has overtaken is ignored.

import { assert } from '../../errors.ts';
import { type Batch, type LogMessage, type Notice, packNotices, type Round } from '../wire/world.ts';
import { type Neighbours, neighboursOf, type WorldHost } from './host-tree.ts';
import { MPI_LIMITS } from './limits.ts';

type Up = Extract<LogMessage, { type: 'world-up' }>;
type Down = Extract<LogMessage, { type: 'world-down' }>;

export interface WorldLogDeps {
  readonly self: number;
  readonly hosts: readonly WorldHost[];
  readonly parentOf: (daemon: number) => number | null;
  defer(run: () => void): void;
  /** Delivers, in any order and perhaps twice, or else `resend` is called. */
  send(host: number, message: LogMessage): void;
  /** Some host has a use for the log. Until then nothing is sent. */
  woken(): void;
  /** Every host gets the same calls of these two, in the same order. */
  apply(batch: Batch): void;
  applyLoss(host: number): void;
}

/** What a host knows of its neighbours in one epoch. */
interface Links extends Neighbours {
  /** The top's latest word, which this host has passed on. */
  latest: Down | undefined;
  /** The children that have yet to say that they hold the proposed round. */
  awaited: Set<number>;
  /** The last `holds` that the parent was sent. Undefined if it may not even know that this host is awake. */
  reported: number | undefined;
  /** By host, the batches from this subtree that are in no committed round, and those that the parent lacks. */
  readonly open: Map<number, Batch>;
  readonly unsent: Map<number, Batch>;
}

export class WorldLog {
  readonly #deps: WorldLogDeps;
  readonly #lost = new Set<number>();
  /** The lost hosts that no committed round has named. */
  readonly #unrecorded = new Set<number>();
  /** By host, the serial of its last batch in a committed round. */
  readonly #serials = new Map<number, number>();
  #applied = 0;
  /** The round after those that are applied. */
  #held: Round | null = null;
  /** This host's one open batch. What is appended meanwhile travels together in the next. */
  #own: Batch | undefined;
  readonly #appended: Notice[] = [];
  #links: Links | undefined;
  #isAwake = false;
  #isStepDue = false;

  constructor(deps: WorldLogDeps) {
    this.#deps = deps;
  }

  get isAwake(): boolean {
    return this.#isAwake;
  }

  /** Wakes the log on all hosts. */
  wake(): void {
    if (this.#isAwake) return;
    this.#isAwake = true;
    this.#stepSoon();
    this.#deps.woken();
  }

  append(notice: Notice): void {
    this.wake();
    this.#appended.push(notice);
    this.#stepSoon();
  }

  /** All hosts must hear of the same losses in the same order, though not at the same time. */
  hostLost(host: number): void {
    if (this.#lost.has(host)) return;
    this.#lost.add(host);
    this.#unrecorded.add(host);
    this.#links = undefined;
    if (this.#isAwake) this.#stepSoon();
  }

  /** Returns false if the sender has heard of a loss that this host has not. The message must then wait for it. */
  received(from: number, message: LogMessage): boolean {
    if (message.epoch !== this.#lost.size) return message.epoch < this.#lost.size;
    this.wake();
    if (message.type === 'world-up') this.#childReported(from, message);
    else this.#follow(message);
    this.#stepSoon();
    return true;
  }

  /** Some of what was sent to this host may not have arrived. */
  resend(host: number): void {
    const links = this.#links;
    const mayLack = links?.latest?.next ? links.awaited.has(host) : links?.children.includes(host);
    if (links?.latest && mayLack) this.#deps.send(host, links.latest);
    if (links?.parent !== host) return;
    links.reported = undefined;
    for (const batch of links.open.values()) links.unsent.set(batch.host, batch);
    this.#stepSoon();
  }

  #currentLinks(): Links {
    if (this.#links) return this.#links;
    const { self, hosts, parentOf } = this.#deps;
    const living = hosts.filter(({ host }) => !this.#lost.has(host));
    this.#links = {
      ...neighboursOf(self, living, parentOf),
      latest: undefined,
      awaited: new Set(),
      reported: undefined,
      open: new Map(),
      unsent: new Map(),
    };
    if (this.#own) this.#collect(this.#links, this.#own);
    return this.#links;
  }

  #stepSoon(): void {
    if (this.#isStepDue) return;
    this.#isStepDue = true;
    this.#deps.defer(() => {
      this.#isStepDue = false;
      const links = this.#currentLinks();
      // No batch can get into a round before the open one is committed, so they wait and travel with the answer.
      if (links.awaited.size > 0) return;
      if (links.parent === null) this.#lead(links);
      else this.#report(links, links.parent);
    });
  }

  #lead(links: Links): void {
    const { latest } = links;
    if (latest?.next) this.#applyHeld(links);
    this.#closeBatch(links);
    // A round that an earlier top proposed may have been committed, and applied on some hosts.
    const next = this.#held ?? this.#gather(links);
    if (latest && !latest.next && !next) return;
    this.#follow({ type: 'world-down', epoch: this.#lost.size, committed: this.#applied, next });
    if (next) this.#stepSoon();
  }

  #gather({ open }: Links): Round | null {
    if (open.size + this.#unrecorded.size === 0) return null;
    return { batches: firstFew(open), lost: [...this.#unrecorded] };
  }

  #report(links: Links, parent: number): void {
    this.#closeBatch(links);
    const { latest, unsent } = links;
    const holds = latest?.next ? latest.committed + 1 : (links.reported ?? 0);
    while (holds !== links.reported || unsent.size > 0) {
      const batches = firstFew(unsent);
      for (const { host } of batches) unsent.delete(host);
      links.reported = holds;
      this.#deps.send(parent, { type: 'world-up', epoch: this.#lost.size, holds, batches });
    }
  }

  #closeBatch(links: Links): void {
    if (this.#own || this.#appended.length === 0) return;
    const host = this.#deps.self;
    this.#own = { host, serial: this.#serialOf(host) + 1, notices: packNotices(this.#appended.splice(0)) };
    this.#collect(links, this.#own);
  }

  #childReported(child: number, { holds, batches }: Up): void {
    const links = this.#currentLinks();
    if (links.latest && holds > links.latest.committed) links.awaited.delete(child);
    for (const batch of batches) this.#collect(links, batch);
  }

  #collect({ open, unsent }: Links, batch: Batch): void {
    const known = open.get(batch.host)?.serial ?? this.#serialOf(batch.host);
    if (batch.serial <= known) return;
    open.set(batch.host, batch);
    unsent.set(batch.host, batch);
  }

  #follow(message: Down): void {
    const links = this.#currentLinks();
    const { committed, next } = message;
    if (links.latest && stageOf(message) <= stageOf(links.latest)) return;
    links.latest = message;
    links.awaited = new Set(next ? links.children : []);
    for (const child of links.children) this.#deps.send(child, message);
    if (committed > this.#applied) this.#applyHeld(links);
    assert(
      committed <= this.#applied,
      'a round is committed only once every host has applied the one before',
    );
    // A new top may not have heard that its round was committed. Then this host has applied it already.
    this.#held = committed === this.#applied ? next : null;
  }

  #applyHeld({ open, unsent }: Links): void {
    const round = this.#held;
    assert(round, 'a round is committed only once every host holds it');
    this.#held = null;
    this.#applied++;
    for (const batch of round.batches) {
      const { host, serial } = batch;
      assert(serial === this.#serialOf(host) + 1, "a host's batches are committed once each, and in order");
      this.#serials.set(host, serial);
      if (open.get(host)?.serial === serial && open.delete(host)) unsent.delete(host);
      if (host === this.#deps.self) this.#own = undefined;
      this.#deps.apply(batch);
    }
    for (const host of round.lost) {
      this.#unrecorded.delete(host);
      this.#deps.applyLoss(host);
    }
  }

  #serialOf(host: number): number {
    return this.#serials.get(host) ?? 0;
  }
}

/** Rises with each new word of one epoch's top. */
function stageOf({ committed, next }: Down): number {
  return 2 * committed + (next ? 1 : 0);
}

/** The oldest batches, as many as go in one message. */
function firstFew(batches: ReadonlyMap<number, Batch>): Batch[] {
  const taken: Batch[] = [];
  let bytes = 0;
  for (const batch of batches.values()) {
    if (bytes >= MPI_LIMITS.roundBytes) break;
    bytes += batch.notices.length;
    taken.push(batch);
  }
  return taken;
}
