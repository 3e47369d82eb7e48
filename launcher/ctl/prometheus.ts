/** A DVM's status as Prometheus metrics. */
import type { DvmStatus, HostStatus, Vitals } from '../../lib/jobs/serving/protocol.ts';
import type { Metric } from './json.ts';

/** A name that ends in `_total` is a counter's. */
type Row<T> = readonly [name: string, help: string, read: (from: T) => number | null];

const HOST_ROWS: readonly Row<HostStatus>[] = [
  ['up', 'Whether the daemon answers', ({ vitals }) => Number(vitals !== null)],
  ['slots', "The host's slots", ({ slots }) => slots],
  ['used_slots', 'Slots that jobs hold', ({ usedSlots }) => usedSlots],
];

const VITAL_ROWS: readonly Row<Vitals>[] = [
  ['resident_bytes', "The daemon's resident memory", ({ residentBytes }) => residentBytes],
  ['open_files', 'Its open file descriptors', ({ openFiles }) => openFiles],
  ['cpu_seconds_total', 'Its CPU time', ({ cpuSeconds }) => cpuSeconds],
  ['retained_bytes', 'What it keeps for a replay', ({ retainedBytes }) => retainedBytes],
  ['queued_bytes', 'What waits for credit', ({ queuedBytes }) => queuedBytes],
  ['sent_bytes_total', 'Bytes sent to other daemons', ({ bytesSent }) => bytesSent],
  ['received_bytes_total', 'Bytes received from them', ({ bytesReceived }) => bytesReceived],
  [
    'replayed_messages_total',
    'Messages sent again after a repair',
    ({ messagesReplayed }) => messagesReplayed,
  ],
  ['lost_messages_total', 'Messages that a ring lost', ({ messagesLost }) => messagesLost],
];

const JOB_STATES = ['queued', 'running', 'suspended', 'ending'] as const;
const OUTCOMES = ['succeeded', 'failed', 'not-started', 'timed-out', 'cancelled'] as const;

export function metricsOf({ epoch, root, isolated, hosts, jobs, outcomes }: DvmStatus): Metric[] {
  const byState = JOB_STATES.map((state) => ({
    labels: { state },
    value: jobs.filter((job) => job.state === state).length,
  }));
  const byOutcome = OUTCOMES.map((outcome) => ({ labels: { outcome }, value: outcomes[outcome] ?? 0 }));
  const byHost = (read: (status: HostStatus) => number | null): Metric['samples'] =>
    hosts.flatMap((status) => {
      const value = read(status);
      return value === null ? [] : [{ labels: { host: status.host, daemon: status.daemon }, value }];
    });
  return [
    metric('epoch', 'The number of the current view', [{ labels: {}, value: epoch }]),
    metric('root', 'The daemon that is the root', [{ labels: {}, value: root }]),
    metric('isolated', 'Whether the daemon that answers has lost its majority', [
      { labels: {}, value: isolated ? 1 : 0 },
    ]),
    metric('jobs', 'Jobs that have not ended', byState),
    metric('jobs_ended_total', 'Jobs that have ended', byOutcome),
    ...HOST_ROWS.map(([name, help, read]) => metric(`daemon_${name}`, help, byHost(read))),
    ...VITAL_ROWS.map(([name, help, read]) =>
      metric(
        `daemon_${name}`,
        help,
        byHost(({ vitals }) => vitals && read(vitals)),
      ),
    ),
  ];
}

function metric(name: string, help: string, samples: Metric['samples']): Metric {
  return { name: `radixrun_${name}`, help, type: name.endsWith('_total') ? 'counter' : 'gauge', samples };
}

/** The format that Prometheus scrapes. */
export async function exposition(metrics: readonly Metric[]): Promise<{ contentType: string; text: string }> {
  const { Counter, Gauge, Registry } = await import('prom-client');
  const registry = new Registry();
  for (const { name, help, type, samples } of metrics) {
    if (samples[0] === undefined) continue;
    const options = { name, help, labelNames: Object.keys(samples[0].labels), registers: [registry] };
    const collector = type === 'counter' ? new Counter(options) : new Gauge(options);
    for (const { labels, value } of samples) collector.inc(labels, value);
  }
  return { contentType: registry.contentType, text: await registry.metrics() };
}
