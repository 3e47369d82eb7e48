// A routed frame has a fixed header, which is all that a relay reads:
//   kind u8, the sender's epoch f64, from u32, its incarnation u32, to u32, its incarnation u32.
import type { Peer } from '../types.ts';
import { WireError } from './codec.ts';
import { FRAME_HEADER_BYTES, FrameType, requireLength, stampFrame } from './frame.ts';

export const RoutedKind = {
  /** Round u32, packet number f64, and a piece. */
  PACKET: 0,
  /** See probe.ts. Asks for a REPORT. It travels behind all packets sent so far, so the report covers them. */
  PROBE: 1,
  /** What has arrived and what is not yet handled: see report.ts. */
  REPORT: 2,
  /** A payload from one daemon's strategy to another's. */
  SIGNAL: 3,
  /** An entry frame that has no term or index yet, for the root to put in the log. */
  PROPOSAL: 4,
  /** Contributions to fences, for the parent: see contributions.ts. */
  CONTRIBUTIONS: 5,
  /** Stands for packets that a relay holds, and which it is to send in its place: see probe.ts. */
  RECALL: 6,
} as const;

export type RoutedKind = (typeof RoutedKind)[keyof typeof RoutedKind];

export const ROUTED_HEADER_BYTES = FRAME_HEADER_BYTES + 25;

type End = Pick<Peer, 'rank' | 'incarnation'>;

export interface Route {
  readonly kind: RoutedKind;
  readonly epoch: number;
  readonly from: number;
  readonly fromIncarnation: number;
  readonly to: number;
  readonly toIncarnation: number;
}

/** Fills in the header of a buffer that has room for it. */
export function stampRoute(frame: Buffer, kind: RoutedKind, epoch: number, from: End, to: End): void {
  stampFrame(frame, FrameType.ROUTED);
  frame[5] = kind;
  frame.writeDoubleLE(epoch, 6);
  frame.writeUInt32LE(from.rank, 14);
  frame.writeUInt32LE(from.incarnation, 18);
  frame.writeUInt32LE(to.rank, 22);
  frame.writeUInt32LE(to.incarnation, 26);
}

export function readRoute(frame: Buffer): Route {
  requireLength(frame, ROUTED_HEADER_BYTES, 'a routed frame');
  const kind = frame.readUInt8(5);
  if (kind > RoutedKind.RECALL) throw new WireError('a routed frame is of an unknown kind');
  return {
    kind: kind as RoutedKind,
    epoch: frame.readDoubleLE(6),
    from: frame.readUInt32LE(14),
    fromIncarnation: frame.readUInt32LE(18),
    to: frame.readUInt32LE(22),
    toIncarnation: frame.readUInt32LE(26),
  };
}
