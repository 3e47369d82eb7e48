import { Daemon } from '../../daemon/daemon.ts';
import { REAL_CLOCK } from '../../daemon/runtime.ts';
import { overlayOf } from '../../lib/jobs/overlay-adapter.ts';
import { controlOf } from '../../lib/overlay/member.ts';
import { chooseAgent } from '../agents/choose.ts';
import { companionAmong } from './companion.ts';
import { DaemonStarter } from './daemon-starter.ts';
import type { Deployment, DeploymentPlan } from './deployment.ts';

/** Each host's daemon is a process that a launch agent starts, and joins over TLS. */
export async function deployOnNetwork(plan: DeploymentPlan): Promise<Deployment> {
  const { hosts, options, emit } = plan;
  const starter = new DaemonStarter({
    ...options,
    thisMachineOnly: hosts.every((host) => host.local),
    onLastStarting: (ranks) => controlOf(root).expectJoins(ranks),
    onOutput: ({ rank }, line) => plan.log(rank, line),
  });
  const { radix, strategy, keepalive, outageMs } = options;
  const root: Daemon = await Daemon.start({
    ...starter.listenOptions,
    radix,
    strategy,
    keepalive,
    outageMs,
    size: hosts.length + 1,
    survivors: 'root',
    companion: companionAmong(hosts),
    logger: plan.loggerOf(0),
  });
  root.on('isolated', () => emit({ type: 'isolated', outageMs: controlOf(root).settings.outageMs }));
  root.on('resumed', () => emit({ type: 'resumed' }));
  return {
    root: overlayOf(root, REAL_CLOCK),
    // A scheduler kills the daemons as soon as its command is ended. Lines of the log may come up to the last.
    cleansUpAlone: chooseAgent(options.launcher).scope !== 'allocation' && options.logLevel === undefined,
    start: (requests, signal) =>
      starter.start(requests, { secret: root.secret, contacts: [root.address] }, signal),
    abandon: (rank) => starter.abandon(rank),
    closeRoot: () => root.close(),
    close: () => starter.close(),
  };
}
