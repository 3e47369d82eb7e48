// How a host that has only a shell and Node comes to run the daemon, without a file being written.
//
// Its standard input carries, in order:
//   1. one line of sh, which finds Node and becomes it (remote hosts only)
//   2. one line of JSON: the launch order, and the sizes of what follows
//   3. the daemon's source, and V8's compiled form of it
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import {
  HELD_PREFIX,
  HELD_VARIABLES,
  type LaunchOrder,
  REPORT_MARK,
} from '../../daemon/launched/protocol.ts';
import { LaunchError } from '../errors.ts';
import { quoteWord } from './words.ts';

export const OLDEST_NODE = '20.19';

const SCRIPT_MARK = 'radixd-boot';

const GOOD_VERSIONS = 'v20.19.*|v20.[2-9][0-9].*|v2[1-9].*|v[3-9][0-9].*|v[1-9][0-9][0-9].*';

/**
 * For `/bin/sh -c`. It passes through the user's login shell, so it holds no text of the user's and nothing that
 * sh, csh and fish quote differently. `read` takes a byte at a time, and so leaves the rest of the input to Node.
 */
export const BOOT_COMMAND = [
  'read -r radixd_mark radixd',
  // If something has read part of the input already, the line is the secret or JavaScript, and must not be run.
  `if [ "$radixd_mark" = ${SCRIPT_MARK} ]; then eval "$radixd"; fi`,
  'echo "radixd: standard input did not arrive whole; an rc file must not read it, and ssh must not have -n"',
  'exit 1',
].join('; ');

/** For `node -e`. A Node of another version refuses the compiled form and compiles the source. */
export const LOADER = [
  '{ const input = require("fs").readFileSync(0), start = input.indexOf(10) + 1;',
  'const { order, source, compiled } = JSON.parse(input.toString("utf8", 0, start));',
  'if (input.length !== start + source + compiled) throw "radixd: the input was cut short";',
  'new (require("vm").Script)(input.toString("utf8", start, start + source),',
  '{ filename: "radixd", cachedData: input.subarray(start + source) })',
  '.runInThisContext()(require).main(order); }',
].join(' ');

export function bootScript(remoteNode: string | undefined): string {
  if (remoteNode?.includes('\n')) throw new LaunchError('--remote-node cannot hold a line break');
  const candidates = [...(remoteNode ? [remoteNode] : []), process.execPath, 'node', 'nodejs']
    .filter((path) => !path.includes('\n'))
    .map((path) => (path.startsWith('~/') ? `"$HOME"${quoteWord(path.slice(1))}` : quoteWord(path)));
  const steps = [
    `echo "${REPORT_MARK} started $SLURMD_NODENAME"`,
    ...HELD_VARIABLES.map(
      (name) => `if [ -n "$${name}" ]; then export ${HELD_PREFIX}${name}="$${name}"; unset ${name}; fi`,
    ),
    `for radixd in ${candidates.join(' ')}; do command -v "$radixd" >/dev/null || continue`,
    'radixd_version=$("$radixd" -v 2>&1 </dev/null)',
    `case $radixd_version in ${GOOD_VERSIONS}) exec "$radixd" -e ${quoteWord(LOADER)};; esac`,
    `printf '%s: %s\\n' "$radixd" "$radixd_version"`,
    'done',
    `echo "${REPORT_MARK} no-node"`,
    'exit 127',
  ];
  return `${SCRIPT_MARK} ${steps.join('; ')}\n`;
}

const bundles = new Map<string, Buffer>();

function bundle(name: string): Buffer {
  const bytes = bundles.get(name) ?? readFileSync(createRequire(import.meta.url).resolve(`#bundle/${name}`));
  bundles.set(name, bytes);
  return bytes;
}

/** What `LOADER` reads. The large parts are shared between all hosts. */
export function loaderInput(order: LaunchOrder): (string | Buffer)[] {
  const name = order.dvm ? 'dvm-daemon' : order.logLevel === undefined ? 'daemon' : 'logging-daemon';
  const source = bundle(`${name}.cjs`);
  const compiled = bundle(`${name}.v8`);
  return [
    `${JSON.stringify({ order, source: source.length, compiled: compiled.length })}\n`,
    source,
    compiled,
  ];
}
