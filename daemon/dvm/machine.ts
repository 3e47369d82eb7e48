import { readdirSync } from 'node:fs';
import { constants } from 'node:os';
import type { ProcessUsage, ServingMachine } from '../../lib/jobs/serving/context.ts';
import { describeMachine } from '../jobs/describe.ts';

/** What a DVM's daemon tells its clients about this process and this machine. */
export function servingMachine(log: { readonly lines: readonly string[] }): ServingMachine {
  const signals: Partial<Record<string, number>> = constants.signals;
  return {
    pid: process.pid,
    describe: describeMachine,
    usage: processUsage,
    logLines: () => log.lines,
    signalNumber: (name) => signals[name],
  };
}

function processUsage(): ProcessUsage {
  const { rss, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  return {
    residentBytes: rss,
    heapBytes: heapUsed,
    openFiles: countOpenFiles(),
    cpuSeconds: (user + system) / 1e6,
    uptimeSeconds: Math.round(process.uptime()),
  };
}

function countOpenFiles(): number | null {
  try {
    // Listing the directory opens one more file, which does not count.
    return readdirSync('/dev/fd').length - 1;
  } catch {
    return null;
  }
}
