import type { DaemonWorker, FounderOptions } from '../workers/daemon.ts';
import { upTo } from './comparison.ts';
import { Worker } from './worker.ts';

export type RemoteDaemon = Worker<DaemonWorker>;

/** Runs `use` on an overlay with one process for each daemon, on loopback. */
export async function withOverlay<T>(
  size: number,
  options: FounderOptions,
  use: (daemon: (rank: number) => RemoteDaemon, all: RemoteDaemon[]) => Promise<T>,
): Promise<T> {
  const all = upTo(size).map(() => new Worker<DaemonWorker>('daemon'));
  const daemon = (rank: number): RemoteDaemon => all[rank] as RemoteDaemon;
  try {
    const contact = await daemon(0).call('start', { ...options, size });
    await Promise.all(all.slice(1).map((each, at) => each.call('join', contact, at + 1, options)));
    await Promise.all(all.map((each) => each.call('meet', size)));
    return await use(daemon, all);
  } finally {
    for (const each of all) each.kill();
  }
}
