import { OverlayError } from '../../errors.ts';
import type { Job } from '../controller/state.ts';
import { JOB_LIMITS } from '../limits.ts';
import { type Overlay, TOPICS, xcastWithRetry } from '../overlay.ts';
import type { PreloadFile } from '../spec/spec.ts';
import type { FilePiece } from '../wire/files.ts';
import type { JobListener } from './handle.ts';

/**
 * Sends a job's files once down the tree, for all hosts that lack them. Stops early once `wanted` is false.
 */
export async function sendFiles(
  overlay: Overlay,
  { id: job, client: { session }, spec: { preload } }: Job,
  listener: JobListener,
  wanted: () => boolean,
): Promise<void> {
  for (const [index, file] of preload.entries()) {
    if (!listener.readFile)
      throw new OverlayError('BAD_ARGUMENT', `this client cannot supply the preloaded file ${file.name}`);
    let offset = 0;
    for await (const bytes of piecesOf(file, listener.readFile(index))) {
      if (!wanted()) return;
      const last = index === preload.length - 1 && offset + bytes.length === file.sizeBytes;
      const piece: FilePiece = { job, session, index, offset, bytes, last };
      await xcastWithRetry(overlay, TOPICS.files, piece);
      offset += bytes.length;
    }
  }
}

/** At least one piece. The last is held back until the file is known to end there. */
async function* piecesOf(file: PreloadFile, parts: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let piece = new Uint8Array(Math.min(file.sizeBytes, JOB_LIMITS.pieceBytes));
  let filled = 0;
  let total = 0;
  for await (let part of parts) {
    total += part.length;
    if (total > file.sizeBytes) break;
    while (part.length > 0) {
      if (filled === piece.length) {
        yield piece;
        piece = new Uint8Array(piece.length);
        filled = 0;
      }
      const fitting = part.subarray(0, piece.length - filled);
      piece.set(fitting, filled);
      filled += fitting.length;
      part = part.subarray(fitting.length);
    }
  }
  if (total !== file.sizeBytes)
    throw new OverlayError('BAD_ARGUMENT', `the preloaded file ${file.name} has changed since the job began`);
  yield piece.subarray(0, filled);
}
