import type { Runtime } from '../../runtime.ts';
import type { Daemon } from '../daemon.ts';
import type { ClusterLog } from '../log/log.ts';
import type { ReplicaSettings } from '../options.ts';
import type { Poller, Reply } from './poller.ts';
import { compareOverlays } from './seeker.ts';

export interface RivalWatchDeps {
  readonly runtime: Pick<Runtime, 'after'>;
  readonly settings: Pick<ReplicaSettings, 'seeds' | 'timeoutMs'>;
  readonly self: { readonly name: string; readonly instance: string };
  readonly poller: Pick<Poller, 'poll'>;
  readonly log: Pick<ClusterLog, 'members'>;
}

/**
 * If `expect` is less than the number of replicas, some of them can found a second overlay behind a partition. So once
 * a keepalive timeout a member asks the seeds that are no members. Returns the function that ends that.
 */
export function watchForRival(
  { runtime, settings, self, poller, log }: RivalWatchDeps,
  stay: { readonly isMember: boolean; readonly daemon: Pick<Daemon, 'overlayId'> },
  outranked: () => void,
): () => void {
  const outranks = (reply: Reply): boolean => {
    const own = { overlay: stay.daemon.overlayId, members: log.members.all.length };
    return reply.type === 'member' && reply.overlay !== own.overlay && compareOverlays(reply, own) < 0;
  };
  const look = async (): Promise<void> => {
    timer = runtime.after(settings.timeoutMs, () => void look());
    if (!stay.isMember) return;
    const members = new Set(log.members.all.map(({ address }) => address));
    const replies = await poller.poll(settings.seeds, { type: 'status', ...self, isSeeking: false }, members);
    if (stay.isMember && replies.some(outranks)) outranked();
  };
  let timer = runtime.after(settings.timeoutMs, () => void look());
  return () => timer.cancel();
}
