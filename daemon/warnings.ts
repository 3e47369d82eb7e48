import { inspect } from 'node:util';
import type { ClusterWarning as Warning } from '../lib/cluster/types.ts';
import { printable } from './cli/printable.ts';

/** These mean a mistake in the program, or messages that it will not otherwise miss. */
const MUST_BE_SEEN: readonly Warning['code'][] = [
  'HANDLER_FAILED',
  'UNKNOWN_OPTION',
  'UNDELIVERED',
  'COMMANDS_LOST',
];

/** A handler that throws at every message must not flood standard error. */
const MAX_SHOWN = 10;

/** For a daemon that has no logger: shows on standard error the warnings for which it has no listener either. */
export function unheardWarnings(): (warning: Warning) => void {
  let shown = 0;
  return ({ code, message, cause }) => {
    if (!MUST_BE_SEEN.includes(code) || ++shown > MAX_SHOWN) return;
    const more = shown === MAX_SHOWN ? ` (no more are shown: listen for 'warning')` : '';
    const detail = cause === undefined ? {} : { detail: printable(inspect(cause)) };
    process.emitWarning(printable(message + more), { type: 'RadixrunWarning', code, ...detail });
  };
}
