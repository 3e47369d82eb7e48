import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Daemon } from '../../daemon/index.ts';
import { parseEndpoint, parsePorts } from '../../daemon/transport/endpoint.ts';
import { parseAddress } from '../../lib/address.ts';
import { DaemonProcess, startOverlay } from '../support/daemon-processes.ts';
import { found, join } from '../support/daemons.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';

const secret = 'sixteen characters or more';

describe('a bad option is refused by its name', () => {
  test.for([
    [{ secret: 'short' }, 'secret'],
    [{ secret: 42 }, 'secret'],
    [{ listen: 'localhost' }, 'listen'],
    [{ listen: '127.0.0.1:70000' }, 'listen'],
    [{ listen: 7000 }, 'listen'],
    [{ advertise: '0.0.0.0' }, 'advertise'],
    [{ logger: () => {} }, 'logger'],
    [{ radix: 0 }, 'radix'],
    [{ raddix: 2 }, 'raddix'],
    [{ strategy: 'hope' }, 'strategy'],
    [{ survivors: 'all' }, 'survivors'],
    [{ keepalive: { probes: -1 } }, 'probes'],
    [{ keepalive: { time: 5 } }, 'time'],
    [{ limits: { window: 5 } }, 'window'],
  ] as const)('start with %j', async ([options, name]) => {
    const message = expect.stringContaining(name);
    await expect(found(options)).rejects.toMatchObject({ code: 'BAD_ARGUMENT', message });
  });

  test.for([
    [{ secret: undefined }, 'secret'],
    [{ contacts: [] }, 'contacts'],
    [{ contacts: 'not a list' }, 'contacts'],
    [{ contacts: ['no port'] }, 'contacts'],
    [{ rank: 1.5 }, 'rank'],
    [{ radix: 2 }, 'radix is set by Daemon.start'],
  ] as const)('join with %j', async ([options, name]) => {
    const message = expect.stringContaining(name);
    await expect(join(await found(), options)).rejects.toMatchObject({ code: 'BAD_ARGUMENT', message });
  });
});

test('a taken port is an error, and a range moves on to its next', async () => {
  const first = await found();
  const { port } = parseAddress(first.address);
  await expect(found({ listen: first.address })).rejects.toMatchObject({ code: 'LISTEN_FAILED' });
  expect(parseAddress((await found({ listen: `127.0.0.1:${port},0` })).address).port).not.toBe(port);
});

test('a closed daemon has freed its port', async () => {
  const first = await found();
  await first.close();
  expect((await found({ listen: first.address })).address).toBe(first.address);
});

test('printing a daemon does not show its secret', async () => {
  const daemon = await found({ secret });
  expect(daemon).toBeInstanceOf(Daemon);
  expect(inspect(daemon, { depth: 20 }) + JSON.stringify(daemon)).not.toContain(secret);
});

test('a list of ports holds exactly the ports of its ranges', () => {
  const range = fc.tuple(fc.nat(65_500), fc.nat(35));
  const property = fc.property(fc.array(range, { minLength: 1 }), (ranges) => {
    const text = ranges.map(([first, more]) => (more > 0 ? `${first}-${first + more}` : first)).join();
    const ports = ranges.flatMap(([first, more]) => Array.from({ length: more + 1 }, (_, i) => first + i));
    expect(parsePorts(text)).toEqual([...new Set(ports)]);
  });
  fc.assert(property, { seed: 1 });
});

test('any text is either an endpoint or a bad argument', () => {
  const piece = fc.constantFrom('*', ':', '[', ']', '::1', 'a', '-', ',', '0', '80', '99999', ' ', '\n');
  const property = fc.property(fc.string({ unit: piece, maxLength: 6 }), (text) => {
    try {
      expect(parseEndpoint(text).ports.every((port) => port >= 0 && port <= 65_535)).toBe(true);
    } catch (error) {
      expect(error).toMatchObject({ code: 'BAD_ARGUMENT' });
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

describeWith([needs.sshd], 'on hosts', () => {
  const net = useTestnet(4);
  const starters = net.hosts.map((host) => net.startOn.bind(net, host));

  test('by default daemons advertise addresses that the others reach', async () => {
    const all = await startOverlay(4, { radix: 2 }, { listen: undefined }, starters);
    expect(all.map(({ address }) => parseAddress(address).host)).toEqual(
      net.hosts.map((host) => net.address(host)),
    );
  });

  test('an overlay forms and repairs itself over IPv6', async () => {
    for (const [index, host] of net.hosts.entries()) {
      await net.shell(host, `ip address add fd77::${index + 1}/64 dev eth0 nodad`);
    }
    const [root, middle, other, last] = starters.map((starter) => new DaemonProcess(starter));
    await root.open({ listen: '[fd77::1]:0', radix: 2 });
    await middle.open({ listen: '[::]:0', contacts: [root.address] });
    await other.open({ listen: '[fd77::3]:0', contacts: [root.address] });
    await last.open({ listen: '*:0', contacts: [middle.address] });
    expect(last.address).toMatch(/^\[fd77::4\]:\d+$/);
    middle.running.kill();
    const fence = ({ daemon }) => daemon.fence('after', { onFailure: 'continue', members: [0, 1, 3] });
    expect(await Promise.all([root.call(fence), last.call(fence)])).toMatchObject([
      { failed: [1] },
      { failed: [1] },
    ]);
  });
});
