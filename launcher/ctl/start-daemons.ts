import { LaunchProgress } from '../cli/progress.ts';
import type { DaemonStarter } from '../daemons/daemon-starter.ts';
import { type NewDaemon, type Reach, startInDvm } from '../daemons/dvm-daemons.ts';
import type { HostFailure } from '../daemons/start-error.ts';
import type { LocatedClient } from '../dvm-client/located-client.ts';
import { standardSinks } from '../stdio/open-sinks.ts';

/** Starts daemons in a DVM, and shows the progress on a terminal. */
export async function startDaemons(
  dvm: LocatedClient,
  starter: DaemonStarter,
  daemons: readonly NewDaemon[],
  reach: Reach,
): Promise<{ added: string[]; failed: HostFailure[] }> {
  const progress = new LaunchProgress(standardSinks().stderr, 'radixctl');
  const starts = await Promise.all(
    startInDvm(dvm, starter, daemons, { reach, emit: (event) => progress.update(event) }),
  );
  progress.update({ type: 'map', ranks: [] });
  const outcomes = daemons.map(({ host }, index) => ({ host: host.name, start: starts[index] }));
  return {
    added: outcomes.flatMap(({ host, start }) => (start?.state === 'up' ? host : [])),
    failed: outcomes.flatMap(({ host, start }) =>
      start?.state === 'failed' ? { host, message: start.message } : [],
    ),
  };
}
