import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { integer, type Kind, readValue } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import { formatAddress } from '../../../lib/address.ts';
import { messageOf } from '../../../lib/errors.ts';
import type { DvmClient } from '../../../lib/jobs/remote/client.ts';
import * as v from '../../../lib/valibot.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { type Command, type Invocation } from '../command.ts';
import { show, withDvm } from '../dvm.ts';
import { exposition, metricsOf } from '../prometheus.ts';

const LISTEN_ADDRESS: Kind<{ host: string; port: number }> = {
  schema: v.object({ host: v.string(), port: v.number() }),
  placeholder: '[HOST:]PORT',
  parse(text, flag) {
    const [, host = '127.0.0.1', port = ''] =
      /^(?:\[?(.+?)\]?)?:(\w*)$/.exec(text.includes(':') ? text : `:${text}`) ?? [];
    return {
      host: host === '*' ? '::' : host,
      port: readValue(integer(0, 65_535), port, `the port of ${flag}`),
    };
  },
};

const OPTIONS = {
  listen: { names: ['listen'], kind: LISTEN_ADDRESS, help: 'Serve /metrics here, by default on 127.0.0.1' },
} satisfies OptionTable;

export const METRICS: Command<typeof OPTIONS> = {
  name: 'metrics',
  operands: '',
  summary: 'Print Prometheus metrics, or serve them',
  details: 'A server follows the DVM from daemon to daemon, and ends with it. It asks for no password.',
  options: OPTIONS,
  run: (invocation) =>
    withDvm(invocation, async (dvm) => {
      const { listen } = invocation.values;
      if (listen) return serve(invocation, dvm, listen);
      const metrics = metricsOf(await dvm.call({ type: 'status' }));
      show(invocation, metrics, (await exposition(metrics)).text.trimEnd());
      return 0;
    }),
};

async function serve(
  invocation: Invocation,
  dvm: DvmClient,
  endpoint: { host: string; port: number },
): Promise<number> {
  /** Scrapes that come together share one request for the status. */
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
