// What goes wrong in a program's use of a daemon is told to it.
import dns from 'node:dns';
import { simulate } from 'radixrun/sim';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Daemon } from '../../daemon/index.ts';
import { parseAddress } from '../../lib/address.ts';
import { found, join, recordingLogger } from '../support/daemons.ts';
import { until } from '../support/wait.ts';

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

async function throwTwelveTimes(daemon: Daemon) {
  let calls = 0;
  daemon.subscribe('work', () => Promise.reject(new Error(`mistake ${++calls}`)));
  for (let nth = 0; nth < 12; nth++) await daemon.send(0, 'work', nth);
  await until(() => calls === 12);
  await daemon.fence('warnings are out');
}

test("a handler's exception is shown, ten times at most, unless a listener or a logger gets it", async () => {
  const shown = spyOn(process, 'emitWarning').mockImplementation(() => {});
  await throwTwelveTimes((await found()).on('warning', () => {}));
  await throwTwelveTimes(await found({ logger: recordingLogger() }));
  expect(shown).not.toHaveBeenCalled();
  await throwTwelveTimes(await found());
  expect(shown).toHaveBeenCalledTimes(10);
  expect(shown.mock.calls[0]).toEqual([
    expect.stringContaining('"work" failed: mistake 1'),
    { type: 'RadixrunWarning', code: 'HANDLER_FAILED', detail: expect.stringContaining('telling.test.ts') },
  ]);
});

test('an unknown option of a call is warned of once, and the call goes on', () =>
  simulate({ seed: 1 }, async (sim) => {
    const [daemon] = await sim.overlay(1);
    const warnings: string[] = [];
    daemon.on('warning', ({ code, message }) => warnings.push(`${code} ${message}`));
    daemon.put('key', 1);
    const group = await daemon.group('all');
    for (let round = 0; round < 2; round++) {
      await daemon.send(0, 'topic', 1, { timeoutMs: 5, absent: undefined });
      await daemon.xcast('topic', 1, { retries: 1, signal: new AbortController().signal });
      await daemon.get(0, 'key', { wait: true });
      await group.xcast('topic', 1, { members: [0] });
    }
    expect(warnings).toEqual(
      ['send "timeoutMs"', 'xcast "retries"', 'get "wait"', 'xcast "members"'].map(
        (words) => `UNKNOWN_OPTION the ${words.replace(' ', ' ignores the option ')}; it takes only signal`,
      ),
    );
  }));

test.for(['ack', 'ring'])('a close that runs out of time says what is undelivered (%s)', (strategy) =>
  simulate({ seed: 1 }, async (sim) => {
    const [root, leaver, silent] = await sim.overlay(3, { strategy });
    const codes: string[] = [];
    leaver.on('warning', ({ code }) => codes.push(code));
    leaver.subscribe('stuck', () => new Promise(() => {}));
    await Promise.all([1, 2, 3, 4, 5].map((nth) => root.send(1, 'stuck', nth)));
    sim.pause(silent);
    for (const to of [0, 2, 2, 2]) leaver.send(to, 'topic', null).catch(() => {});
    leaver.xcast('topic', null).catch(() => {});
    await leaver.close({ timeoutMs: 1000 });
    const undelivered = { sends: [{ to: 2, count: 3 }], xcasts: 1, unhandled: 4 };
    expect(await leaver.closed).toEqual({ reason: 'closed', undelivered });
    expect(codes).toEqual(['UNDELIVERED']);
  }),
);

test('a payload whose parts are shared many times over is refused as too large', async () => {
  const daemon = await found();
  let nested: unknown = [0];
  for (let depth = 0; depth < 60; depth++) nested = depth % 2 ? [nested, nested] : { a: nested, b: nested };
  for (const payload of [nested, Array(3000).fill('x'.repeat(1e6)), Array(3000).fill(Buffer.alloc(1e6))])
    await expect(daemon.send(0, 'topic', payload)).rejects.toMatchObject({ code: 'TOO_LARGE' });
  await daemon.send(0, 'topic', Array(10).fill('x'.repeat(1e6)));
});

test('a name that leads first to the joiner itself is tried at its next address', async () => {
  const root = await found({ listen: '127.0.0.3:0' });
  const { port } = parseAddress(root.address);
  const { lookup } = dns;
  const seeds = ['127.0.0.2', '127.0.0.3'].map((address) => ({ address, family: 4 }));
  spyOn(dns, 'lookup').mockImplementation((name, ...rest) =>
    name === 'seeds' ? setImmediate(() => rest.at(-1)(null, seeds)) : lookup(name, ...rest),
  );
  const joiner = await join(
    { secret: root.secret, address: `seeds:${port}` },
    { listen: `127.0.0.2:${port}` },
  );
  expect(joiner.view.members).toEqual([0, 1]);
});
