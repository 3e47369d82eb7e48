import type { CloseReason, Stats } from '../../lib/overlay/types.ts';
import type {
  Call,
  Harm,
  History,
  Life,
  Observation,
  Outcome,
  Phase,
  Terms,
} from '../history/observation.ts';

/** An observation with its place in the history. */
export type Seen<T extends Observation['type']> = Extract<Observation, { type: T }> & {
  readonly index: number;
};
/**
 * A message or a loss that a daemon received. `viewEpoch` is the epoch of the last view that the receiver
 * had been told of.
 */
export type Receipt = Seen<'message' | 'loss'> & { readonly viewEpoch: number };

export interface CallRecord<C extends Call = Call> {
  readonly by: DaemonHistory;
  readonly id: number;
  readonly call: C;
  readonly epoch: number;
  readonly index: number;
  readonly atMs: number;
  settled?: Seen<'settled'>;
  outcome?: Outcome;
}

/** All that one daemon's application saw. */
export class DaemonHistory {
  readonly life: Life;
  up: Seen<'up'> | undefined;
  readonly views: Array<Seen<'view'>> = [];
  readonly calls: CallRecord[] = [];
  readonly receipts: Receipt[] = [];
  readonly warnings: Array<Seen<'warning'>> = [];
  closed:
    | { readonly reason: CloseReason; readonly message: string | undefined; readonly atMs: number }
    | undefined;
  /** The times for which it was isolated. The last may have no end. */
  readonly isolations: Array<{ readonly fromMs: number; untilMs?: number }> = [];
  evictedInTouchAtMs: number | undefined;
  killedAtMs: number | undefined;
  leftAtMs: number | undefined;
  stats: Stats | undefined;
  /**
   * What the daemon saw before this index of the history is binding: all others must agree with it. For a survivor
   * that is everything. A daemon that ends may have applied a few last entries that nobody else does, so its
   * observations bind only up to its last xcast that another daemon received bindingly.
   */
  bindingBefore = -1;

  constructor(life: Life) {
    this.life = life;
  }

  get rank(): number {
    return this.up?.rank ?? -1;
  }

  get isSurvivor(): boolean {
    return !!this.up && !this.closed && this.killedAtMs === undefined && this.leftAtMs === undefined;
  }

  toString(): string {
    return this.up ? nameOf(this.up) : `joiner ${this.life}`;
  }
}

/** `3` is the first daemon to hold rank 3, and `3.2` the second. */
export function nameOf({ rank, incarnation }: { rank: number; incarnation: number }): string {
  return incarnation === 1 ? `${rank}` : `${rank}.${incarnation}`;
}

export function describeCall({ by, id, call }: CallRecord): string {
  const subject = 'name' in call ? ` ${call.name}[${call.turn}]` : '';
  const target = 'to' in call ? ` to ${nameOf({ rank: call.to, incarnation: call.incarnation })}` : '';
  return `${String(by)}'s ${call.op}${subject} #${id}${target}${'topic' in call ? ` on ${call.topic}` : ''}`;
}

export interface Departure {
  readonly rank: number;
  readonly epoch: number;
  readonly how: 'died' | 'left';
}

/** A history sorted by daemon, with the one sequence of views that all daemons must agree on. */
export class IndexedHistory {
  readonly terms: Terms;
  readonly lives: DaemonHistory[] = [];
  readonly survivors: readonly DaemonHistory[];
  readonly harms: Array<Harm & { readonly atMs: number }> = [];
  readonly phases = new Map<Phase, Seen<'phase'>>();
  readonly breakdowns: string[] = [];
  /** The first binding observation of each view, in the order of the epochs. */
  readonly views = new Map<number, Seen<'view'>>();
  readonly #byName = new Map<string, DaemonHistory>();

  constructor({ terms, observations }: History) {
    this.terms = terms;
    observations.forEach((observation, index) => this.#add({ index, ...observation }));
    this.survivors = this.lives.filter((life) => life.isSurvivor);
    this.#findBindingLimits(observations);
    const binding = this.lives.flatMap((life) =>
      life.views.filter(({ index }) => index < life.bindingBefore),
    );
    for (const seen of binding.sort((a, b) => a.view.epoch - b.view.epoch || a.index - b.index)) {
      if (!this.views.has(seen.view.epoch)) this.views.set(seen.view.epoch, seen);
    }
  }

  /** Both sides of a split may have given out the same rank and incarnation. This returns the later daemon. */
  find(rank: number, incarnation: number): DaemonHistory | undefined {
    return this.#byName.get(nameOf({ rank, incarnation }));
  }

  callsOf<Op extends Call['op']>(...ops: Op[]): Array<CallRecord<Call & { op: Op }>> {
    const calls = this.lives.flatMap((life) => life.calls.filter(({ call }) => ops.includes(call.op as Op)));
    return calls as Array<CallRecord<Call & { op: Op }>>;
  }

  /** The epoch of the view that admitted a daemon. It may have applied later views before its application started. */
  admissionOf({ rank, views }: DaemonHistory): number {
    const first = views[0]?.view.epoch ?? Infinity;
    for (let epoch = first; this.views.has(epoch); epoch--) {
      if (this.views.get(epoch)!.view.changes.joined.includes(rank)) return epoch;
    }
    return first;
  }

  /** The first binding view after `epoch` that took the rank's holder out. */
  departureAfter(rank: number, epoch: number): Departure | undefined {
    for (let next = epoch + 1; this.views.has(next); next++) {
      const { died, left } = this.views.get(next)!.view.changes;
      if (died.includes(rank)) return { rank, epoch: next, how: 'died' };
      if (left.includes(rank)) return { rank, epoch: next, how: 'left' };
    }
    return undefined;
  }

  #add(seen: Observation & { readonly index: number }): void {
    if (seen.type === 'job') return;
    if (seen.type === 'breakdown') return void this.breakdowns.push(seen.message);
    if (seen.type === 'phase') return void this.phases.set(seen.phase, seen);
    if (seen.type === 'harm') {
      const { harm, atMs } = seen;
      if (harm.kind === 'kill' || harm.kind === 'crash') this.#life(harm.lives[0]!).killedAtMs = atMs;
      return void this.harms.push({ ...harm, atMs });
    }
    const life = this.#life(seen.life);
    switch (seen.type) {
      case 'up':
        life.up = seen;
        return void this.#byName.set(nameOf(seen), life);
      case 'view':
        return void life.views.push(seen);
      case 'call':
        if (seen.call.op === 'close') life.leftAtMs = seen.atMs;
        life.calls[seen.id] = {
          by: life,
          id: seen.id,
          call: seen.call,
          epoch: seen.epoch,
          index: seen.index,
          atMs: seen.atMs,
        };
        return;
      case 'settled':
        return void Object.assign(life.calls[seen.id]!, { settled: seen, outcome: seen.outcome });
      case 'message':
      case 'loss':
        return void life.receipts.push(
          Object.assign(seen, { viewEpoch: life.views.at(-1)?.view.epoch ?? -1 }),
        );
      case 'isolated':
        if (life.isolations.every(({ untilMs }) => untilMs !== undefined))
          life.isolations.push({ fromMs: seen.atMs });
        return;
      case 'resumed':
        // A joiner can have been isolated before its application began to listen.
        return void Object.assign(life.isolations.at(-1) ?? {}, { untilMs: seen.atMs });
      case 'evicted-in-touch':
        return void (life.evictedInTouchAtMs ??= seen.atMs);
      case 'user-message':
        return;
      case 'warning':
        return void life.warnings.push(seen);
      case 'stats':
        return void (life.stats = seen.stats);
      case 'closed':
        return void (life.closed = seen);
    }
  }

  #life(life: Life): DaemonHistory {
    while (this.lives.length <= life) this.lives.push(new DaemonHistory(this.lives.length));
    return this.lives[life]!;
  }

  #findBindingLimits(observations: readonly Observation[]): void {
    for (const survivor of this.survivors) survivor.bindingBefore = Infinity;
    for (let index = observations.length - 1; index >= 0; index--) {
      const seen = observations[index]!;
      if (seen.type !== 'message' || seen.info.kind !== 'xcast') continue;
      const sender = this.lives[seen.sender];
      if (!sender || index >= this.lives[seen.life]!.bindingBefore) continue;
      sender.bindingBefore = Math.max(sender.bindingBefore, sender.calls[seen.id]?.index ?? -1);
    }
  }
}
