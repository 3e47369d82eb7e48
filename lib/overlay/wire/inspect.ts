import { unpack, unpackAny } from './codec.ts';
import { entryBody, fenceOutcome, mendedEdge, readEntry, viewChange } from './entries.ts';
import { FrameType, readVersions, splitBatch, typeOf } from './frame.ts';
import { decodeMessage } from './messages.ts';
import { decodePayload } from './payload.ts';
import { readPiece } from './piece.ts';
import { readProbe } from './probe.ts';
import { ROUTED_HEADER_BYTES, RoutedKind, readRoute } from './routed.ts';
import { readXcast } from './xcast.ts';

/** A frame as traces show it and as scenarios pick it out. */
export interface InspectedFrame {
  /** Its length. */
  readonly bytes: number;
  /**
   * A control message's type; `version`, `roster` or `direct`; an entry's kind (`view`, `xcast`, `fence`, `mended`);
   * or a routed `packet`, `probe`, `recall`, `report`, `signal`, `proposal` or `contributions`.
   */
  readonly type: string;
  /** The ends of a routed frame's whole path. */
  readonly from?: number;
  readonly to?: number;
  readonly body: unknown;
}

function inspectEntry(frame: Buffer): Omit<InspectedFrame, 'bytes'> {
  const entry = readEntry(frame);
  const { kind, term, index, origin, serial } = entry;
  const body = entryBody(entry);
  const details = {
    view: () => unpack(body, viewChange, kind),
    fence: () => ({ ...unpack(body, fenceOutcome, kind), data: undefined }),
    mended: () => ({ edge: unpack(body, mendedEdge, kind) }),
    xcast: () => ({ origin, serial, topic: readXcast(body).piece.topic }),
  };
  return { type: kind, body: { term, index, ...details[kind]() } };
}

function inspectRouted(kind: RoutedKind, body: Buffer): { type: string; body: object } {
  switch (kind) {
    case RoutedKind.PACKET: {
      const { shape, topic, messages } = readPiece(body.subarray(12));
      return {
        type: 'packet',
        body: { round: body.readUInt32LE(0), number: body.readDoubleLE(4), shape, topic, messages },
      };
    }
    case RoutedKind.PROBE:
      return { type: 'probe', body: readProbe(body) };
    case RoutedKind.RECALL:
      return { type: 'recall', body: readProbe(body) };
    case RoutedKind.REPORT:
      return { type: 'report', body: { report: unpackAny(body, 'a report') } };
    case RoutedKind.SIGNAL:
      return { type: 'signal', body: { payload: decodePayload(body) } };
    case RoutedKind.PROPOSAL:
      return { type: 'proposal', body: inspectEntry(body) };
    case RoutedKind.CONTRIBUTIONS:
      return { type: 'contributions', body: { bundles: unpackAny(body, 'contributions') } };
  }
}

function inspectFrame(frame: Buffer): Omit<InspectedFrame, 'bytes'> {
  switch (typeOf(frame)) {
    case FrameType.VERSION:
      return { type: 'version', body: readVersions(frame) };
    case FrameType.CONTROL: {
      const { type, ...body } = decodeMessage(frame);
      return { type, body };
    }
    case FrameType.ENTRY:
      return inspectEntry(frame);
    case FrameType.ROUTED: {
      const { kind, from, to, epoch } = readRoute(frame);
      const { type, body } = inspectRouted(kind, frame.subarray(ROUTED_HEADER_BYTES));
      return { type, from, to, body: { epoch, ...body } };
    }
    case FrameType.DIRECT:
      return { type: 'direct', body: {} };
    default:
      return { type: 'roster', body: {} };
  }
}

export function inspectBatch(batch: Uint8Array): InspectedFrame[] {
  return splitBatch(batch).map((frame) => ({ bytes: frame.length, ...inspectFrame(frame) }));
}
