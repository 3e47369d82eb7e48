import type { AppliedView } from '../consensus/log/applier.ts';
import type { MemberRecord } from '../consensus/membership/roster.ts';
import type { Lane } from '../link/channel.ts';
import type { Hop } from '../link/hop.ts';
import type { Loop } from '../link/loop.ts';
import type { Peer } from '../types.ts';
import { WireError } from '../wire/codec.ts';
import { FrameType, typeOf } from '../wire/frame.ts';
import { ROUTED_HEADER_BYTES, type Route, RoutedKind, readRoute, stampRoute } from '../wire/routed.ts';

const LANES: Record<RoutedKind, Lane> = {
  [RoutedKind.PACKET]: 'data',
  [RoutedKind.PROBE]: 'data',
  [RoutedKind.RECALL]: 'data',
  [RoutedKind.REPORT]: 'control',
  [RoutedKind.SIGNAL]: 'control',
  [RoutedKind.PROPOSAL]: 'data',
  [RoutedKind.CONTRIBUTIONS]: 'log',
};

export interface RouterDeps {
  readonly loop: Pick<Loop, 'mark'>;
  readonly self: Peer;
  readonly applied: AppliedView;
  hopTo(neighbour: number): Pick<Hop, 'send'> | undefined;
  /** This daemon is about to relay a frame to `next`. Returns the frames that go in its place, if any do. */
  relay(frame: Buffer, route: Route, next: number): readonly Buffer[] | undefined;
  /** A frame from a living member has reached this daemon, which is its destination. */
  deliver(from: MemberRecord, kind: RoutedKind, body: Buffer): void;
}

/**
 * Passes frames along the tree of the applied view. It drops a frame only if a view or a `mended` entry has touched the
 * frame's path, or is about to. The sender sees that entry too, and then sends again what was lost.
 */
export class Router {
  readonly #deps: RouterDeps;
  /** Frames from daemons that have applied a view which this one has not. They wait for that view. */
  readonly #early: { readonly frame: Buffer; readonly via: number }[] = [];
  readonly #toSelf: Buffer[] = [];

  constructor(deps: RouterDeps) {
    this.#deps = deps;
  }

  /** False while frames that this daemon sent to itself wait for `deliverToSelf`. */
  get idle(): boolean {
    return this.#toSelf.length === 0;
  }

  send(to: Peer, kind: RoutedKind, body: Uint8Array): void {
    const frame = Buffer.allocUnsafe(ROUTED_HEADER_BYTES + body.length);
    frame.set(body, ROUTED_HEADER_BYTES);
    this.sendFrame(to, kind, frame);
  }

  /** Takes a buffer that starts with room for the header, which saves a copy. */
  sendFrame(to: Peer, kind: RoutedKind, frame: Buffer): void {
    const { applied, self } = this.#deps;
    stampRoute(frame, kind, applied.roster.epoch, self, to);
    if (to.rank === self.rank) this.#toSelf.push(frame);
    else this.#sendTo(applied.roster.tree.nextHop(self.rank, to.rank), frame, kind);
  }

  /** `via` is the neighbour that the frame came from. */
  receive(frame: Buffer, via: number): void {
    const { applied, self, loop } = this.#deps;
    if (typeOf(frame) !== FrameType.ROUTED) throw new WireError('a frame is of an unexpected type');
    const route = readRoute(frame);
    if (route.epoch > applied.roster.epoch) {
      loop.mark('early-frame-held');
      this.#early.push({ frame, via });
    } else if (route.to === self.rank) this.#deliver(frame, route);
    else this.#relay(frame, route, via);
  }

  /** Returns whether there were any frames. */
  deliverToSelf(): boolean {
    const frames = this.#toSelf.splice(0);
    for (const frame of frames) this.#deliver(frame, readRoute(frame));
    return frames.length > 0;
  }

  viewApplied(): void {
    for (const { frame, via } of this.#early.splice(0)) this.receive(frame, via);
  }

  #relay(frame: Buffer, route: Route, via: number): void {
    const deps = this.#deps;
    const towards = deps.applied.roster.tree.nextHop(deps.self.rank, route.to);
    const next = towards === via ? null : towards;
    const others = next === null ? undefined : deps.relay(frame, route, next);
    if (others) for (const other of others) this.#sendTo(next, other, route.kind);
    else this.#sendTo(next, frame, route.kind);
  }

  #sendTo(next: number | null, frame: Buffer, kind: RoutedKind): void {
    const hop = next === null ? undefined : this.#deps.hopTo(next);
    if (hop) hop.send(frame, LANES[kind]);
    else this.#deps.loop.mark('unroutable-frame-dropped');
  }

  #deliver(frame: Buffer, route: Route): void {
    const { applied, self, loop } = this.#deps;
    const from = applied.roster.member(route.from);
    const isCurrent = from?.incarnation === route.fromIncarnation && route.toIncarnation === self.incarnation;
    if (applied.admitted && isCurrent)
      this.#deps.deliver(from, route.kind, frame.subarray(ROUTED_HEADER_BYTES));
    else loop.mark('old-incarnation-dropped');
  }
}
