import { Daemon } from '../../daemon/daemon.ts';
import { controlOf } from '../../lib/overlay/member.ts';
import { chooseAgent } from '../agents/choose.ts';
import { DaemonStarter } from './daemon-starter.ts';
import type { Deployment, DeploymentPlan } from './deployment.ts';

/** Each host's daemon is a process that a launch agent starts, and joins over TLS. */
export async function deployOnNetwork(plan: DeploymentPlan): Promise<Deployment> {
  const starter = new DaemonStarter({
    ...plan.options,
    thisMachineOnly: plan.hosts.every((host) => host.local),
    onLastStarting: (ranks) => controlOf(root).expectJoins(ranks),
    onOutput: ({ rank }, line) => plan.log(rank, line),
  });
  const logger = plan.loggerOf(0);
  const root: Daemon = await Daemon.start({ ...starter.listenOptions, ...plan.settings, logger });
  return {
    root,
    // A scheduler kills the daemons as soon as its command is ended. Lines of the log may come up to the last.
    cleansUpAlone:
      chooseAgent(plan.options.launcher).scope !== 'allocation' && plan.options.logLevel === undefined,
    start: (requests, signal) =>
      starter.start(requests, { secret: root.secret, contacts: [root.address] }, signal),
    abandon: (rank) => starter.abandon(rank),
    close: () => starter.close(),
  };
}
