import type { Universe } from '../../lib/jobs/spec/spec.ts';
import type { Started } from '../daemons/bring-up.ts';
import type { Host } from '../hosts/pool.ts';
import { hostsOf } from './request.ts';

/** The hosts on which MPI may spawn further ranks. One that was never contacted counts as one slot, unless it has a number. */
export function universeOf({ request, hosts: contacted }: Started, spares: readonly Host[]): Universe {
  const measured = new Map(contacted.map(({ name, slots }) => [name, slots]));
  const entryOf = ({ name, slots, maxSlots }: Host): Universe['hosts'][number] => ({
    name,
    slots: measured.get(name) ?? slots,
    maxSlots,
  });
  const hosts = hostsOf(request).map(entryOf);
  return {
    size: hosts.reduce((sum, { slots = 1 }) => sum + slots, 0),
    hosts: [...hosts, ...spares.map(entryOf)],
    oversubscribe: request.mapping.oversubscribe,
  };
}
