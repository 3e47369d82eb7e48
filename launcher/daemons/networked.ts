import { Daemon, TUNNELLING } from '../../daemon/daemon.ts';
import { REAL_CLOCK } from '../../daemon/runtime.ts';
import { overlayOf } from '../../lib/jobs/overlay-adapter.ts';
import { timingOf } from '../../lib/overlay/link/timing.ts';
import { controlOf } from '../../lib/overlay/member.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import { chooseAgent } from '../agents/choose.ts';
import { Tunnels } from '../agents/tunnel/tunnels.ts';
import { companionAmong } from './companion.ts';
import { DaemonStarter } from './daemon-starter.ts';
import type { Deployment, DeploymentPlan } from './deployment.ts';

/** Each host's daemon is a process that a launch agent starts, and joins over TLS. */
export async function deployOnNetwork(plan: DeploymentPlan): Promise<Deployment> {
  const { hosts, options, emit } = plan;
  const thisMachineOnly = hosts.every((host) => host.local);
  const tunnels = thisMachineOnly ? undefined : tunnelsFor(plan);
  const starter = new DaemonStarter({
    ...options,
    thisMachineOnly,
    tunnels,
    onLastStarting: (ranks) => controlOf(root).expectJoins(ranks),
    onOutput: ({ rank }, line) => plan.log(rank, line),
  });
  const { radix, strategy, keepalive, outageMs } = options;
  const tunnelling = { [TUNNELLING]: tunnels };
  const root: Daemon = await Daemon.start({
    ...starter.listenOptions,
    ...tunnelling,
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
    // Tunnels have yet to carry the word that the overlay has ended.
    get cleansUpAlone() {
      return (
        !chooseAgent(options.launcher).startsTasks && options.logLevel === undefined && !tunnels?.areNeeded
      );
    },
    start: (requests, signal) =>
      starter.start(
        requests,
        { secret: root.secret, contacts: [root.address] },
        signal,
        ({ rank, host }, bytes, totalBytes) =>
          emit({ type: 'send-node', daemon: rank, host: host.name, bytes, totalBytes }),
      ),
    abandon(rank) {
      starter.abandon(rank);
      tunnels?.abandon(rank);
    },
    closeRoot: () => root.close(),
    async close() {
      tunnels?.stopLoggingIn();
      await starter.close();
      tunnels?.close();
    },
  };
}

function tunnelsFor({
  options: { launcher, transport, keepalive },
  emit,
}: DeploymentPlan): Tunnels | undefined {
  if (transport === 'tcp' || !chooseAgent(launcher).carriesLinks) return undefined;
  return new Tunnels({
    isOnlyWay: transport === 'ssh',
    // The beats that may be missed then take at most a quarter of the keepalive timeout.
    beatMs: timingOf(resolveSettings({ keepalive }).keepalive).graceMs / 2,
    changed: ({ rank, host }, state) => emit({ type: 'tunnel', daemon: rank, host: host.name, state }),
    loginFailed: ({ host }, detail) =>
      emit({
        type: 'warning',
        message: `cannot log in to ${host.name} again, whose links go through ssh: ${detail}`,
      }),
  });
}
