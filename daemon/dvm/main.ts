// The daemon that radixctl starts, as a bundle of its own, so that other launches need not send or parse it.
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { assert } from '../../lib/errors.ts';
import { Daemon } from '../daemon.ts';
import { joinAsOrdered, live, rankOf } from '../launched/main.ts';
import type { LaunchOrder } from '../launched/protocol.ts';
import { keepHeapSteady } from './heap.ts';
import { DaemonLog } from './log.ts';
import { DvmServer, type HostOrder } from './server.ts';

export async function main(order: LaunchOrder): Promise<void> {
  const { dvm, secret, listen, logLevel = 'info' } = order;
  assert(dvm, 'this bundle is sent only to the daemons of a DVM');
  await live(async () => {
    const rank = rankOf(order);
    const host = dvm.hosts[rank] as HostOrder;
    const file = dvm.logDirectory && join(resolve(dvm.logDirectory), `radixd-${hostname()}-${rank}.log`);
    const log = new DaemonLog({ level: logLevel, file });
    // A daemon that lives for months must not keep a file system busy.
    process.chdir('/');
    const daemon = dvm.founds
      ? await Daemon.start({ ...dvm.founds, secret, listen, advertise: '127.0.0.1', logger: log })
      : await joinAsOrdered(order, log);
    keepHeapSteady();
    log.info({ daemon: rank, host: host.name, address: daemon.address }, 'ready');
    return { daemon, log, extend: (jobs) => new DvmServer({ daemon, jobs, log }, host) };
  });
  // Its clients' connections end with the process, so that `radixctl stop` knows that nothing is left.
  process.exit();
}
