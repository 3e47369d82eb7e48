import { pino } from 'pino';
import type { Logger } from '../lib/runtime.ts';
import { printable } from './cli/printable.ts';
import { DAEMON_LIMITS } from './limits.ts';

/** JSON lines on standard error. A reader that stalls costs lines, and never the daemon's keepalives. */
export function standardErrorLogger(level: string): Logger {
  let droppedLines = 0;
  const write = (line: string): void => {
    if (process.stderr.writableLength > DAEMON_LIMITS.maxUnwrittenLogBytes) {
      droppedLines++;
    } else {
      droppedLines = 0;
      process.stderr.write(printable(line));
    }
  };
  return pino({ level, mixin: () => (droppedLines > 0 ? { droppedLines } : {}) }, { write });
}
