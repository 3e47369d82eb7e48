/** The built files that a launcher gives to its hosts. Each is read once, and shared between all of them. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { CodeFile, LaunchOrder } from '../../daemon/launched/protocol.ts';

export interface Built {
  readonly file: CodeFile;
  readonly bytes: Buffer;
}

const known = new Map<string, Built>();
let folder: string | undefined;

function built(name: string): Built {
  folder ??= dirname(createRequire(import.meta.url).resolve('#bundle/loader.cjs'));
  const found = known.get(name) ?? read(join(folder, name));
  known.set(name, found);
  return found;
}

function read(path: string): Built {
  const bytes = readFileSync(path);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  return { file: { path, sizeBytes: bytes.length, sha256 }, bytes };
}

/** daemon/launched/loader.ts as one line, for `node -e`. */
export function loaderCode(): string {
  return String(built('loader.cjs').bytes);
}

/** The source of the daemon that this order needs, and V8's compiled form of it. */
export function daemonCode({ dvm, logLevel }: LaunchOrder): Built[] {
  const name = dvm ? 'dvm-daemon' : logLevel === undefined ? 'daemon' : 'logging-daemon';
  return [built(`${name}.cjs`), built(`${name}.v8`)];
}
