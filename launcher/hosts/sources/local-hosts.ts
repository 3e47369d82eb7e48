import { parseCount } from '../../options/values.ts';
import type { JobHostSource } from './source.ts';

/** `--local-hosts N[:k]`: N made-up hosts with k slots each, whose daemons all run on this machine. */
export const localHostsSource: JobHostSource = {
  name: 'local-hosts',
  scope: 'job',
  precedence: 20,
  fixesAgent: true,
  read({ localHosts }) {
    if (localHosts === undefined) return undefined;
    const [count = '', ...rest] = String(localHosts).split(':');
    const slots = rest.length === 0 ? 1 : parseCount(rest.join(':'), 'the slot count of --local-hosts');
    const length = parseCount(count, '--local-hosts');
    const entries = Array.from({ length }, (_, index) => ({ name: `local${index + 1}`, slots }));
    return { entries, description: 'those of --local-hosts' };
  },
};
