import { unpack } from './codec.ts';
import { type Entry, entryBody, type FenceOutcome, fenceOutcome, mendedEdge } from './entries.ts';
import { readXcast, type XcastPiece } from './xcast.ts';

/** What an entry's body says. A view's body is not here, because the log turns it into a roster. */
export type EntryContent =
  | { readonly kind: 'view' }
  | { readonly kind: 'xcast'; readonly xcast: XcastPiece }
  | { readonly kind: 'fence'; readonly outcome: FenceOutcome }
  | { readonly kind: 'mended'; readonly edge: readonly [number, number] };

/** Throws `WireError`. An entry is read when it arrives, so that a malformed one ends its connection and no daemon. */
export function readContent(entry: Entry): EntryContent {
  const { kind } = entry;
  switch (kind) {
    case 'view':
      return { kind };
    case 'xcast':
      return { kind, xcast: readXcast(entryBody(entry)) };
    case 'fence':
      return { kind, outcome: unpack(entryBody(entry), fenceOutcome, 'a fence outcome') };
    case 'mended':
      return { kind, edge: unpack(entryBody(entry), mendedEdge, 'a mended edge') };
  }
}
