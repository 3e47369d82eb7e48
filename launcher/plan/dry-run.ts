import { LaunchError } from '../errors.ts';
import type { Emit, MappedRank } from '../run/events.ts';
import { bindAll, wantsBinding } from './bind.ts';
import { hostsToAsk, type Machine, placeRanks } from './map.ts';
import { hostsOf, type PlacementRequest } from './request.ts';

/** For `--do-not-launch`: the map that a launch would make if every host were like `machine`, which is this one. */
export function dryRun(request: PlacementRequest, machine: Machine, emit: Emit): MappedRank[] {
  const hosts = hostsOf(request);
  const machines = new Map(hosts.map(({ name }) => [name, machine]));
  const binds = wantsBinding(request);
  const isGuess = (binds ? hosts : hostsToAsk(request)).some((host) => !host.local);
  if (isGuess) {
    const message = `no host was asked for its cores: this map assumes ${machine.cores} each, as on this machine`;
    emit({ type: 'warning', message });
  }
  if (request.gpusPerRank > 0 && hosts.some((host) => !host.local && host.gpus === undefined)) {
    const message = `no host was asked for its GPUs: this map assumes ${machine.gpus} each, as on this machine`;
    emit({ type: 'warning', message });
  }
  const ranks = placeRanks(request, machines);
  try {
    return binds ? bindAll(request, ranks, machines) : ranks;
  } catch (error) {
    if (!isGuess || !(error instanceof LaunchError)) throw error;
    emit({ type: 'warning', message: `if so, ${error.message}` });
    return ranks;
  }
}
