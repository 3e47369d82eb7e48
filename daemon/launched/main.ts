// The daemon that a launcher starts. It runs from memory: see launcher/agents/shared/boot.ts.
import { messageOf } from '../../lib/errors.ts';
import type { JobService } from '../../lib/jobs/service.ts';
import type { Logger } from '../../lib/runtime.ts';
import { Daemon, ROUTES } from '../daemon.ts';
import { SILENT_LOG } from '../runtime.ts';
import { becomeDaemonProcess, exitSoon, serveUntilClosed } from '../serve.ts';
import { joinWithTunnel } from '../tunnel/join.ts';
import { checkOrder, type LaunchOrder } from './order.ts';
import { AS_NODE_VARIABLE, HELD_PREFIX, HELD_VARIABLES } from './protocol.ts';
import { report } from './report.ts';
import { RoutesToLauncher } from './routes.ts';

function restoreHeldVariables(): void {
  delete process.env[AS_NODE_VARIABLE];
  for (const name of HELD_VARIABLES) {
    const value = process.env[HELD_PREFIX + name];
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
    delete process.env[HELD_PREFIX + name];
  }
}

export function rankOf(order: LaunchOrder): number {
  const node = process.env.SLURMD_NODENAME ?? '';
  const rank = typeof order.rank === 'number' ? order.rank : order.rank[node];
  if (rank === undefined) throw new Error(`no daemon was asked for on the node "${node}"`);
  return rank;
}

export async function joinAsOrdered(order: LaunchOrder, logger: Logger): Promise<Daemon> {
  const rank = rankOf(order);
  const { secret, contacts, listen, joinTimeoutMs: timeoutMs } = order;
  const asOrdered = { secret, rank, contacts, listen, timeoutMs, logger };
  const routes = order.launcherHosts && new RoutesToLauncher(order.launcherHosts);
  const onNetwork = routes
    ? { ...asOrdered, contacts: routes.expand(contacts), [ROUTES]: routes }
    : { ...asOrdered, advertise: '127.0.0.1' };
  return order.tunnel ? joinWithTunnel(order.tunnel, onNetwork, asOrdered) : Daemon.join(onNetwork);
}

/** The loader calls it with what it read from the launcher. */
export function main(
  order: unknown,
  logFor: (order: LaunchOrder) => Logger = () => SILENT_LOG,
): Promise<void> {
  return runDaemonProcess(async () => {
    checkOrder(order);
    const log = logFor(order);
    return { daemon: await joinAsOrdered(order, log), log };
  });
}

interface Started {
  readonly daemon: Daemon;
  readonly log: Logger;
  /** Called as soon as the daemon runs jobs, before it has heard of any. */
  readonly onJobs?: (jobs: JobService) => void;
}

/** Starts the daemon, tells the launcher how that went, and serves jobs until the daemon closes. */
export async function runDaemonProcess(start: () => Promise<Started>): Promise<void> {
  process.title = 'radixd';
  becomeDaemonProcess();
  restoreHeldVariables();
  let started: Started;
  try {
    started = await start();
  } catch (error) {
    report('failed', `its daemon cannot join: ${messageOf(error)}`);
    return exitSoon(1);
  }
  const { daemon, log, onJobs } = started;
  const { reason, error } = await serveUntilClosed(daemon, log, (jobs) => {
    onJobs?.(jobs);
    void jobs.ready.then(() => {
      // The launcher has given up on this daemon, and may want its rank for another.
      if (!report('up', `${process.pid} ${daemon.address}`)) void daemon.close();
    });
  });
  // Only a bug is reported here. Any other end is no fault, or is one that the launcher sees for itself.
  if (reason === 'error') process.stderr.write(`radixd: ${error?.stack}\n`);
  exitSoon(reason === 'error' ? 1 : 0);
}
