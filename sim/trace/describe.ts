import type { View } from '../../lib/overlay/types.ts';
import { toRuns } from '../../lib/overlay/wire/ranks.ts';
import { nameOf } from '../check/indexed-history.ts';
import type { Harm, Life, Observation, Outcome } from '../history/observation.ts';
import { describeJobObservation } from '../jobs/describe.ts';
import { compact } from './compact.ts';

/** One line about an observation, without its time or its observer. */
export function describeObservation(seen: Observation, name: (life: Life) => string): string {
  switch (seen.type) {
    case 'harm':
      return describeHarm(seen.harm, seen.harm.lives.map(name));
    case 'phase':
      return `-- ${seen.phase} --`;
    case 'breakdown':
      return `breakdown: ${seen.message}`;
    case 'job':
      return describeJobObservation(seen.seen);
    case 'up':
      return `is up at ${seen.address}`;
    case 'view':
      return describeView(seen.view);
    case 'call': {
      const { op, ...rest } = seen.call;
      return `calls ${op} #${seen.id} ${compact(rest)}`.trimEnd();
    }
    case 'settled':
      return `#${seen.id} ${describeOutcome(seen.outcome)}`;
    case 'message':
      return `gets ${seen.info.kind} #${seen.id} of ${name(seen.sender)} on ${seen.topic}`;
    case 'user-message':
      return seen.text;
    case 'isolated':
      return 'is isolated';
    case 'resumed':
      return 'is back in touch';
    case 'evicted-in-touch':
      return 'is evicted while it holds a lease';
    case 'loss':
      return `is told of a loss: ${compact(seen.loss)}`;
    case 'warning':
      return `warns of ${seen.code}: ${seen.message}`;
    case 'stats':
      return `ends with ${seen.stats.retainedMessages} messages retained`;
    case 'closed':
      return `closes as '${seen.reason}'${seen.message ? `: ${seen.message}` : ''}`;
  }
}

function describeHarm(harm: Harm, names: readonly string[]): string {
  const [first, second] = names;
  const lasting = 'forMs' in harm ? ` for ${Math.round(harm.forMs)} ms` : '';
  switch (harm.kind) {
    case 'kill':
      return `kill ${first}`;
    case 'crash':
      return `crash the host of ${first}`;
    case 'reset':
      return `reset the link between ${first} and ${second}`;
    case 'drift':
      return `run the clock of ${first} at ${harm.rate}`;
    case 'pause':
      return `pause ${first}${lasting}`;
    case 'suspend':
      return `suspend the machine of ${first}${lasting}`;
    case 'outage':
      return `cut everyone off${lasting}`;
    case 'undialable':
      return `drop the dials to ${first}${lasting}`;
    case 'reject':
      return `reject (${harm.form}) the packets between ${names.join(', ')} and the rest${lasting}`;
    case 'partition':
      return `split ${names.join(', ')} from the rest${lasting}`;
    case 'cut':
      return `cut ${{ both: 'off', in: 'the packets to', out: 'the packets from' }[harm.direction]} ${first}${lasting}`;
    case 'cut-link':
      return `cut the link ${harm.oneWay ? `from ${first} to` : `between ${first} and`} ${second}${lasting}`;
    case 'slow':
      return `delay the packets of ${first} by ${harm.delayMs} ms${lasting}`;
  }
}

function describeRanks(ranks: readonly number[]): string {
  const runs = toRuns(ranks).map(([first, count]) => (count > 1 ? `${first}-${first + count - 1}` : first));
  return runs.join();
}

function describeView({ epoch, root, members, changes, deaths }: View): string {
  const news = [
    ...deaths.map(
      (d) => `${nameOf(d)} is ${d.cause}${d.heir === null ? '' : ` and ${d.heir} takes its seat`}`,
    ),
    ...(changes.left.length > 0 ? [`${describeRanks(changes.left)} left`] : []),
    ...(changes.joined.length > 0 ? [`${describeRanks(changes.joined)} joined`] : []),
  ];
  return [`view ${epoch}: root ${root} of [${describeRanks(members)}]`, ...news].join('; ');
}

function describeOutcome({ error, message, data, ...rest }: Outcome): string {
  if (error) return `fails with ${error}: ${message}`;
  return `resolves ${compact({ data: data?.map(([rank]) => rank), ...rest })}`.trimEnd();
}
