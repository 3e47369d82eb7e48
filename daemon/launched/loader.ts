// The first code that a host's Node runs, from `node -e`: it gets the daemon's code and starts it.
// The host's shell reads this a byte at a time, so it stays small. See launcher/agents/shared/boot.ts.
import { createHash } from 'node:crypto';
import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { Script } from 'node:vm';
import { readExactly, readOrder, STDIN } from './input.ts';
import { type CodeFile, type Manifest, OLDEST_NODE, REPORT_MARK } from './protocol.ts';

/** The build supplies it: whether this is the Node that compiled the code. Any other must compile the source itself. */
declare const isBuildersNode: boolean;

/** Anyone may have put anything at that path on this host, so a copy is used only if its hash is the right one. */
function copyOf({ path, sizeBytes, sha256 }: CodeFile): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    // Opening a named pipe would otherwise wait for a writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    const bytes = readExactly(descriptor, sizeBytes);
    return createHash('sha256').update(bytes).digest('hex') === sha256 ? bytes : undefined;
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function codeOf({ files, codeFollows }: Manifest): Buffer[] {
  if (!codeFollows) {
    const copies = files.map(copyOf);
    if (copies.every((copy) => copy !== undefined)) return copies;
    writeSync(1, `${REPORT_MARK} no-code\n`);
  }
  return files.map(({ sizeBytes }) => readExactly(STDIN, sizeBytes));
}

const [major, minor] = process.versions.node.split('.').map(Number) as [number, number];
if ((major - OLDEST_NODE.major || minor - OLDEST_NODE.minor) < 0) process.exit(1);
writeSync(1, `${REPORT_MARK} node\n`);

// This file is too small to hold a schema. The code is trusted as the launcher's own, and `main` checks the order.
const manifest = readOrder() as Manifest;
const [source, compiled] = codeOf(manifest);
new Script(String(source), { filename: 'radixd', cachedData: isBuildersNode ? compiled : undefined })
  .runInThisContext()(require)
  .main(manifest.order);
