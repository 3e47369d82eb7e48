import type { Host } from '../hosts/pool.ts';

/**
 * The daemon that will run on this machine beside daemon 0, given that `hosts` get the daemons from 1 on. If all hosts
 * are on this machine there is none: they then stand for separate machines.
 */
export function companionAmong(hosts: readonly Host[]): number | undefined {
  const index = hosts.findIndex(({ local }) => local);
  return index >= 0 && !hosts.every(({ local }) => local) ? index + 1 : undefined;
}
