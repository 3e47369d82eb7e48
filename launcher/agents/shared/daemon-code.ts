// The built files that a launcher sends to its hosts. Each file is read once, however many hosts need it.
import { createHash } from 'node:crypto';
import type { LaunchOrder } from '../../../daemon/launched/order.ts';
import type { CodeFile } from '../../../daemon/launched/protocol.ts';
import { readBundleFile } from './bundle-files.ts';

export interface BuiltFile {
  readonly file: CodeFile;
  readonly bytes: Buffer;
}

const known = new Map<string, BuiltFile>();

function built(name: string): BuiltFile {
  const found = known.get(name) ?? read(name);
  known.set(name, found);
  return found;
}

function read(name: string): BuiltFile {
  const { path, bytes } = readBundleFile(name);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  return { file: { path, sizeBytes: bytes.length, sha256 }, bytes };
}

/** daemon/launched/loader.ts and daemon/tunnel/bridge.ts. */
export type InlineProgram = 'loader' | 'bridge';

/** The program as one line, for `node -e`. */
export function inlineCode(program: InlineProgram): string {
  return String(built(`${program}.cjs`).bytes);
}

/** The source of the daemon that this order needs, and V8's compiled form of it. */
export function daemonCode({ dvm, logLevel }: LaunchOrder): BuiltFile[] {
  const name = dvm ? 'dvm-daemon' : logLevel === undefined ? 'daemon' : 'logging-daemon';
  return [built(`${name}.cjs`), built(`${name}.v8`)];
}
