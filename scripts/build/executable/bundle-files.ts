// Stands in for launcher/agents/shared/bundle-files.ts in the single executable, which has those files inside it.
import { getAsset } from 'node:sea';

/** No host has the file at any path, so each is sent it. */
export function readBundleFile(name: string): { readonly path: string; readonly bytes: Buffer } {
  return { path: '', bytes: Buffer.from(getAsset(name)) };
}

export function radixctlCommand(): [name: string, ...args: string[]] {
  return ['radixctl'];
}
