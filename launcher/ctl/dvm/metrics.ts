import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { DvmStatus, HostStatus, Vitals } from '../../../daemon/dvm/protocol.ts';
import { formatAddress } from '../../../lib/address.ts';
import { messageOf } from '../../../lib/errors.ts';
import { print } from '../../cli/report.ts';
import type { DvmClient } from '../../dvm/client.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { parseInteger } from '../../values.ts';
import { type DvmCommand, type Invocation, own, show, withDvm } from './command.ts';

export const METRICS: DvmCommand = {
  name: 'metrics',
  operands: '',
  summary: 'Print Prometheus metrics, or serve them',
  details: 'A server follows the DVM from daemon to daemon, and ends with it. It asks for no password.',
  options: [own('listen', ['[HOST:]PORT'], 'Serve /metrics here, by default on 127.0.0.1')],
  async run(invocation) {
    const listen = invocation.given.get('listen');
    const endpoint = listen === undefined ? undefined : parseListen(listen);
    return withDvm(invocation, async (dvm) => {
      if (endpoint) return serve(invocation, dvm, endpoint);
      const registry = await registryOf(await dvm.call({ type: 'status' }));
      print(
        'stdout',
        invocation.json ? `${JSON.stringify(await registry.getMetricsAsJSON())}\n` : await registry.metrics(),
      );
      return 0;
    });
  },
};

function parseListen(text: string): { host: string; port: number } {
  const [, host = '127.0.0.1', port = ''] =
    /^(?:\[?(.+?)\]?)?:(\w*)$/.exec(text.includes(':') ? text : `:${text}`) ?? [];
  return { host: host === '*' ? '::' : host, port: parseInteger(port, 'the port of --listen', 0, 65_535) };
}

async function serve(
  invocation: Invocation,
  dvm: DvmClient,
  endpoint: { host: string; port: number },
): Promise<number> {
  /** Scrapes that come together share one round of questions to the daemons. */
  let scrape: ReturnType<typeof registryOf> | undefined;
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end('See /metrics\n');
    scrape ??= dvm
      .call({ type: 'status' })
      .then(registryOf)
      .finally(() => (scrape = undefined));
    scrape
      .then(async (registry) =>
        response.setHeader('content-type', registry.contentType).end(await registry.metrics()),
      )
      .catch((error: unknown) => response.writeHead(503).end(`${messageOf(error)}\n`));
  });
  await once(server.listen(endpoint), 'listening').catch((error: unknown) => {
    throw new LaunchError(
      `cannot listen on ${formatAddress(endpoint.host, endpoint.port)}: ${systemCause(error)}`,
    );
  });
  const { address, port } = server.address() as AddressInfo;
  const url = `http://${formatAddress(address, port)}/metrics`;
  show(invocation, { url }, `Serving ${url}`);
  const loss = await dvm.lost;
  if (!loss.hasEnded) throw loss;
  return 0;
}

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

async function registryOf({
  epoch,
  root,
  hosts,
  jobs,
  outcomes,
}: DvmStatus): Promise<import('prom-client').Registry> {
  const { Counter, Gauge, Registry } = await import('prom-client');
  const registry = new Registry();
  const add = (
    name: string,
    help: string,
    samples: readonly [Record<string, string | number>, number | null][],
  ): void => {
    const options = {
      name: `radixrun_${name}`,
      help,
      labelNames: Object.keys(samples[0]?.[0] ?? {}),
      registers: [registry],
    };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    for (const [labels, value] of samples) if (value !== null) metric.inc(labels, value);
  };
  add('epoch', 'The number of the current view', [[{}, epoch]]);
  add('root', 'The daemon that is the root', [[{}, root]]);
  const states = ['queued', 'running', 'suspended', 'ending'] as const;
  add(
    'jobs',
    'Jobs that have not ended',
    states.map((state) => [{ state }, jobs.filter((job) => job.state === state).length]),
  );
  const ends = ['succeeded', 'failed', 'not-started', 'timed-out', 'cancelled'] as const;
  add(
    'jobs_ended_total',
    'Jobs that have ended',
    ends.map((outcome) => [{ outcome }, outcomes[outcome] ?? 0]),
  );
  const vitalRows = VITAL_ROWS.map(
    ([name, help, read]): Row<HostStatus> => [name, help, ({ vitals }) => vitals && read(vitals)],
  );
  for (const [name, help, read] of [...HOST_ROWS, ...vitalRows]) {
    add(
      `daemon_${name}`,
      help,
      hosts.map((each) => [{ host: each.host, daemon: each.daemon }, read(each)]),
    );
  }
  return registry;
}
