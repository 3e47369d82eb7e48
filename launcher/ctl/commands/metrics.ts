import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { formatAddress } from '../../../lib/address.ts';
import { messageOf } from '../../../lib/errors.ts';
import type { DvmClient } from '../../dvm-client/client.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { parseInteger } from '../../options/values.ts';
import { type Command, type Invocation, own } from '../command.ts';
import { show, withDvm } from './command.ts';
import { exposition, metricsOf } from './prometheus.ts';

export const METRICS: Command = {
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
      const metrics = metricsOf(await dvm.call({ type: 'status' }));
      show(invocation, metrics, (await exposition(metrics)).text.trimEnd());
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
  let scrape: ReturnType<typeof exposition> | undefined;
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end('See /metrics\n');
    scrape ??= dvm
      .call({ type: 'status' })
      .then((status) => exposition(metricsOf(status)))
      .finally(() => (scrape = undefined));
    scrape
      .then(({ contentType, text }) => response.setHeader('content-type', contentType).end(text))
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
