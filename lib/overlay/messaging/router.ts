import type { Core } from '../core.ts';
import type { Lane } from '../link/channel.ts';
import type { Slot } from '../consensus/membership/roster.ts';
import { FrameType, typeOf } from '../wire/frame.ts';
import { ROUTED_HEADER_BYTES, type Route, RoutedKind, readRoute, stampRoute } from '../wire/routed.ts';
import { WireError } from '../wire/codec.ts';

const LANES: Record<RoutedKind, Lane> = {
  [RoutedKind.PACKET]: 'data',
  [RoutedKind.PROBE]: 'data',
  [RoutedKind.REPORT]: 'control',
  [RoutedKind.SIGNAL]: 'control',
  [RoutedKind.REQUEST]: 'data',
  [RoutedKind.CONTRIBUTIONS]: 'log',
};

/**
 * Passes frames along the tree of the applied view. It may drop a frame only if the frame's path is, or is
 * about to be, touched by a view or a `mended` entry, for then the sender makes up for it.
 */
export class Router {
  readonly #core: Core;
  /** Frames from daemons that have applied a view which this one has not. */
  #early: { readonly frame: Buffer; readonly via: number }[] = [];
  #toSelf: Buffer[] = [];

  constructor(core: Core) {
    this.#core = core;
  }

  send(to: Slot, kind: RoutedKind, body: Uint8Array): void {
    const frame = Buffer.allocUnsafe(ROUTED_HEADER_BYTES + body.length);
    frame.set(body, ROUTED_HEADER_BYTES);
    this.sendFrame(to, kind, frame);
  }

  /** Takes a buffer that starts with room for the header. */
  sendFrame(to: Slot, kind: RoutedKind, frame: Buffer): void {
    const { roster, self } = this.#core;
    stampRoute(frame, kind, roster.epoch, self, to);
    if (to.rank === self.rank) this.#toSelf.push(frame);
    else this.#forward(frame, kind, to.rank, undefined);
  }

  /** `via` is the neighbour that it came from. */
  receive(frame: Buffer, via: number): void {
    const { roster, self, loop } = this.#core;
    if (typeOf(frame) !== FrameType.ROUTED) throw new WireError('a frame is of an unexpected type');
    const route = readRoute(frame);
    if (route.epoch > roster.epoch) {
      loop.mark('early-frame-held');
      this.#early.push({ frame, via });
    } else if (route.to === self.rank) this.#deliver(frame, route);
    else this.#forward(frame, route.kind, route.to, via);
  }

  /** Returns whether there were any. */
  deliverToSelf(): boolean {
    const frames = this.#toSelf.splice(0);
    for (const frame of frames) this.#deliver(frame, readRoute(frame));
    return frames.length > 0;
  }

  get idle(): boolean {
    return this.#toSelf.length === 0;
  }

  viewApplied(): void {
    for (const { frame, via } of this.#early.splice(0)) this.receive(frame, via);
  }

  #forward(frame: Buffer, kind: RoutedKind, to: number, via: number | undefined): void {
    const { roster, self, branch, loop } = this.#core;
    const next = roster.tree.nextHop(self.rank, to);
    const hop = next === null || next === via ? undefined : branch.hopTo(next);
    if (hop) hop.send(frame, LANES[kind]);
    else loop.mark('unroutable-frame-dropped');
  }

  #deliver(frame: Buffer, route: Route): void {
    const { roster, self, streams, fenceRelay, root, loop, admitted } = this.#core;
    const from = roster.member(route.from);
    if (
      !admitted ||
      from?.incarnation !== route.fromIncarnation ||
      route.toIncarnation !== self.incarnation
    ) {
      return loop.mark('old-incarnation-dropped');
    }
    const body = frame.subarray(ROUTED_HEADER_BYTES);
    if (route.kind !== RoutedKind.REQUEST && route.kind !== RoutedKind.CONTRIBUTIONS) {
      streams.receive(from, route.kind, body);
      return loop.wakeForTraffic();
    }
    if (route.kind === RoutedKind.REQUEST) root?.sequencer.propose(from, body);
    else if (root) root.sequencer.contribute(body);
    else fenceRelay.receive(body);
    loop.wake();
  }
}
