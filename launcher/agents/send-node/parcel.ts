// This process's Node, compressed, and the line of sh that puts it in a host's cache.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { constants, gzip } from 'node:zlib';
import { REPORT_MARK } from '../../../daemon/launched/protocol.ts';
import type { Input } from '../shared/agent-process.ts';
import { CACHE_DIRECTORY, CACHED_NODE_PREFIX, PARCEL_MARK } from './cache.ts';

export interface Parcel {
  readonly input: Input;
  /** Of the Node itself, as a host counts its progress. */
  readonly sizeBytes: number;
}

export const CANNOT_KEEP = 'it has no Node.js, and cannot keep the one that was sent';
export const CANNOT_RUN = 'it has no Node.js, and the one that was sent does not run there';

let parcel: Promise<Parcel> | undefined;

export function ownNodeParcel(): Promise<Parcel> {
  return (parcel ??= pack());
}

async function pack(): Promise<Parcel> {
  const node = await readFile(process.execPath);
  // The next levels take three times as long, to save a tenth.
  const compressed = promisify(gzip)(node, { level: constants.Z_BEST_SPEED, chunkSize: 2 ** 20 });
  const name = CACHED_NODE_PREFIX + createHash('sha256').update(node).digest('hex');
  return { input: [`${PARCEL_MARK} ${installScript(name)}\n`, await compressed], sizeBytes: node.length };
}

/**
 * Other hosts and other launches may do the same in this directory at the same time. So the Node gets its name only
 * once it is whole, as gzip's checksum shows, and has run. A good copy is never replaced, since on NFS that would kill
 * the daemons that run from it.
 */
function installScript(name: string): string {
  const report = (text: string): string => `echo "${REPORT_MARK} ${text}"`;
  const runs = (path: string): string => `[ "$(${path} -v </dev/null)" = ${process.version} ]`;
  return [
    // ssh keeps no order between the two streams, and a command's error must come before the report of its failure.
    'exec 2>&1',
    `fail() { ${report('failed $1')}; exit 1; }`,
    'umask 077',
    `cache=${CACHE_DIRECTORY}`,
    `node=$cache/${name}`,
    `mkdir -p "$cache" && part=$(mktemp "$cache/.part-XXXXXXXX") || fail '${CANNOT_KEEP}'`,
    `trap 'rm -f "$part"' EXIT`,
    "trap 'exit 1' HUP INT TERM PIPE",
    // A host that lost power while it was sent a Node has left its part.
    `find "$cache" -name '.part-*' -mmin +60 -exec rm -f {} + 2>/dev/null`,
    `{ while [ -f "$part" ] && ${report('receiving $(wc -c <"$part")')}; do sleep 1 >&-; done 2>/dev/null & }`,
    `gzip -dc >"$part" && chmod u+x "$part" || fail '${CANNOT_KEEP}'`,
    `${runs('"$part"')} || fail '${CANNOT_RUN}'`,
    `ln "$part" "$node" 2>/dev/null || ${runs('"$node"')} 2>/dev/null || mv -f "$part" "$node" || fail '${CANNOT_KEEP}'`,
    'rm -f "$part"',
    report('node'),
    'exit',
  ].join('; ');
}
