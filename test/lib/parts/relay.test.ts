import { expect, test } from 'vitest';
import { HostEnd } from '../../../lib/tunnel/host-end.ts';
import { LauncherEnd } from '../../../lib/tunnel/launcher-end.ts';
import { TUNNEL_LIMITS } from '../../../lib/tunnel/limits.ts';
import { Relay } from '../../../lib/tunnel/relay.ts';

const NOTHING = { opened() {}, received() {}, drained() {}, ended() {} };

function setUp() {
  const due: (() => void)[] = [];
  const clock = { beatMs: 1, after: () => ({ cancel() {} }), defer: (run) => void due.push(run) };
  const relay = new Relay({ ...clock, isRoot: () => false, accept: () => NOTHING });
  const hosts: { downward: (() => void)[]; isStalled: boolean }[] = [];
  function addHost(address: string) {
    const host = { downward: [] as (() => void)[], isStalled: false, gotBytes: 0 };
    const accept = () => ({ ...NOTHING, received: (batch) => void (host.gotBytes += batch.length) });
    const end = new HostEnd({ ...clock, accept, woken() {}, cutOff() {} });
    const hooks = { changed() {}, loginFailed() {}, doorChanged() {} };
    const near = new LauncherEnd({ ...clock, ...hooks, called: (stream) => relay.called(near, stream) });
    const up = { send: (bytes) => void due.push(() => listener.received(bytes)), close() {} };
    const listener = near.begin({
      send: (bytes) => void host.downward.push(() => end.receive(up, bytes)),
      close() {},
    });
    end.attach(up);
    relay.add(address, near);
    hosts.push(host);
    return Object.assign(host, { end });
  }
  function settle() {
    const next = () =>
      due.shift() ?? hosts.find((host) => !host.isStalled && host.downward[0])?.downward.shift();
    for (let run = next(); run; run = next()) run();
  }
  return { addHost, settle };
}

test('a host that stalls holds its sender back, so the launcher buffers little, and then gets all', () => {
  const { addHost, settle } = setUp();
  const [sender, receiver] = [addHost('a:1'), addHost('b:1')];
  const [batch, totalBytes] = [new Uint8Array(2 ** 16), 2 ** 23];
  let sentBytes = 0;
  const fill = () => {
    for (let hasRoom = true; hasRoom && sentBytes < totalBytes; sentBytes += batch.length)
      hasRoom = stream.send(batch);
  };
  const stream = sender.end.dial('b:1', { ...NOTHING, drained: fill });
  settle();
  receiver.isStalled = true;
  fill();
  settle();
  expect(sentBytes).toBeLessThanOrEqual(2 * TUNNEL_LIMITS.inFlightBytes);
  receiver.isStalled = false;
  settle();
  expect(receiver.gotBytes).toBe(totalBytes);
});

test('an address that two hosts have leads to neither', () => {
  const { addHost, settle } = setUp();
  const [caller] = ['a:1', 'b:1', 'b:1'].map(addHost);
  const heard: string[] = [];
  caller!.end.dial('b:1', {
    ...NOTHING,
    opened: () => heard.push('opened'),
    ended: (cause) => heard.push(cause),
  });
  settle();
  expect(heard).toEqual(['broken']);
});
