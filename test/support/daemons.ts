import { onTestFinished } from 'vitest';
import { Daemon } from '../../daemon/index.ts';
import { until } from './wait.ts';

function closedAtEnd(daemon: Daemon) {
  onTestFinished(() => daemon.close({ timeoutMs: 500 }));
  return daemon;
}

/** Founds an overlay in this process, on loopback. The daemon is closed when the test ends. */
export async function found(options = {}) {
  return closedAtEnd(await Daemon.start({ listen: '127.0.0.1:0', ...options }));
}

export async function join({ secret, address }: { secret: string; address: string }, options = {}) {
  return closedAtEnd(await Daemon.join({ listen: '127.0.0.1:0', secret, contacts: [address], ...options }));
}

/** A logger that keeps its lines, as `level message fields`. */
export function recordingLogger() {
  const lines: string[] = [];
  const at = (level: string) => (fields: object, message: string) =>
    void lines.push(`${level} ${message} ${JSON.stringify(fields)}`);
  return {
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    lines,
    logged: (pattern: RegExp) =>
      until(
        () => lines.find((line) => pattern.test(line)),
        () => `${pattern} in the log:\n${lines.join('\n')}`,
      ),
  };
}
