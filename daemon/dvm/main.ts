// The daemon that radixctl starts, as a bundle of its own, so that other launches need not send or parse it.
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import type { ResultStore } from '../../lib/jobs/serving/sole-job.ts';
import { Daemon } from '../daemon.ts';
import { countGpus } from '../jobs/gpus.ts';
import { joinAsOrdered, rankOf, runDaemonProcess } from '../launched/main.ts';
import { checkOrder } from '../launched/order.ts';
import { keepHeapSteady } from './heap.ts';
import { DaemonLog } from './log.ts';
import { checkDvmOrder } from './order.ts';
import { storeResult } from './result-file.ts';
import { SocketDvmServer } from './server.ts';

/** The loader calls it with what it read from the launcher. */
export async function main(order: unknown): Promise<void> {
  await runDaemonProcess(async () => {
    checkOrder(order);
    checkDvmOrder(order);
    const { dvm, secret, listen, logLevel = 'info' } = order;
    const rank = rankOf(order);
    const host = dvm.hosts[rank];
    if (!host) throw new Error(`the launch order names no host for daemon ${rank}`);
    const file = dvm.logDirectory && join(resolve(dvm.logDirectory), `radixd-${hostname()}-${rank}.log`);
    const log = new DaemonLog({ level: logLevel, file });
    // A daemon that lives for months must not keep a file system from being unmounted.
    process.chdir('/');
    const gpus = host.slots === 0 ? 0 : (host.gpus ?? (await countGpus()));
    const daemon = dvm.founds
      ? await Daemon.start({ ...dvm.founds, secret, listen, advertise: '127.0.0.1', logger: log })
      : await joinAsOrdered(order, log);
    keepHeapSteady();
    const { resultBeside } = dvm;
    const store: ResultStore | undefined =
      resultBeside === undefined
        ? undefined
        : (job, backlog) => storeResult(resultBeside, secret, { ...job, backlog });
    log.info({ daemon: rank, host: host.name, address: daemon.address }, 'ready');
    return {
      daemon,
      log,
      onJobs: (jobs) => new SocketDvmServer({ daemon, jobs, log }, { ...host, gpus }, store),
    };
  });
  // Its clients' connections end with the process, so that `radixctl stop` knows that nothing is left.
  process.exit();
}
