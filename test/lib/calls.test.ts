import { describe, expect } from 'vitest';
import { LIMITS } from '../../lib/overlay/limits.ts';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import { collect, errorOf, onOverlay, upTo } from './simulated.ts';

const never = () => new Promise(() => {});

describe('get', () => {
  onOverlay(
    'waits for the put, and gives a copy from that time',
    { size: 4 },
    async ([, , owner, asker], sim) => {
      const value = asker.get(2, 'key');
      await sim.sleep(100);
      const original = { list: [1] };
      owner.put('key', original);
      original.list.push(2);
      expect([await value, await owner.get(2, 'key')]).toEqual([{ list: [1] }, { list: [1] }]);
      expect([owner.delete('key'), owner.delete('key')]).toEqual([true, false]);
    },
  );

  onOverlay('fails with its owner, and can be aborted', { size: 3 }, async ([asker, victim], sim) => {
    const controller = new AbortController();
    const errors = Promise.all(
      [asker.get(1, 'key'), asker.get(2, 'key', { signal: controller.signal })].map(errorOf),
    );
    await sim.sleep(100);
    sim.kill(victim);
    controller.abort();
    expect(await errors).toMatchObject([{ code: 'PEER_FAILED', failed: [1] }, { code: 'ABORTED' }]);
    expect((await errorOf(asker.get(1, 'key'))).code).toBe('PEER_FAILED');
  });

  onOverlay(
    'is asked again if a ring lost it',
    { size: 4, strategy: ringStrategy({ maxBytes: 1 }) },
    async ([owner, relay, , asker], sim) => {
      const losses = collect(asker, 'loss');
      owner.put('key', 7);
      sim.kill(relay);
      expect(await asker.get(0, 'key')).toBe(7);
      expect(losses).toEqual([]);
    },
  );
});

describe('send', () => {
  onOverlay('tells a rank that never joined from one that left', { size: 2 }, async ([root, leaver]) => {
    await leaver.close();
    expect(await errorOf(root.send(5, 't', 1))).toMatchObject({ code: 'NO_SUCH_PEER', failed: [5] });
    expect(await errorOf(root.send(1, 't', 1))).toMatchObject({
      code: 'PEER_FAILED',
      message: expect.stringContaining('has left'),
    });
    expect((await errorOf(leaver.send(0, 't', 1))).code).toBe('CLOSED');
    expect(root.view.failed).toEqual([]);
  });

  onOverlay(
    'is not taken once its sender is out of the view',
    { size: 8, survivors: 'root' },
    async (daemons, sim) => {
      const [receiver, sender] = [daemons[1], daemons[7]];
      const seen = [];
      receiver.subscribe('t', (word) => seen.push(word));
      // The second hop, from the relay to the receiver.
      const release = sim.hold((frame) => frame.type === 'packet' && frame.sender === daemons[3].host);
      sender.send(1, 't', 'late').catch(() => {});
      await sender.close({ timeoutMs: 100 });
      await sim.until(() => !receiver.view.members.includes(7));
      release();
      await daemons[3].send(1, 't', 'behind it');
      expect(seen).toEqual(['behind it']);
    },
  );

  const limits = { windowMessages: 8, maxQueuedMessages: 100 };
  onOverlay(
    'is refused past the backlog, which holds back no other topic',
    { size: 2, limits },
    async ([sender, receiver], sim) => {
      receiver.subscribe('stalled', never);
      const codes = [];
      for (const nth of upTo(150)) sender.send(1, 'stalled', nth).catch(({ code }) => codes.push(code));
      await sim.sleep(100);
      expect(codes).toEqual(Array(50).fill('OVERLOADED'));
      expect(receiver.stats().inboxMessages).toBe(8);
      for (const nth of upTo(8)) sender.send(1, 'stalled', nth).catch(() => {});
      await Promise.all([sender.send(1, 'other', 1), sender.xcast('other', 2)]);
      sim.kill(sender);
    },
  );

  onOverlay(
    'keeps the order of calls across topics while none is held back',
    { size: 2 },
    async ([sender, receiver]) => {
      const seen = [];
      for (const topic of ['a', 'b']) receiver.subscribe(topic, (nth) => seen.push(nth));
      await Promise.all(upTo(20).map((nth) => sender.send(1, nth % 3 ? 'a' : 'b', nth)));
      expect(seen).toEqual(upTo(20));
    },
  );
});

describe('messages without a subscriber', () => {
  onOverlay(
    'wait up to the limit, and are then dropped with one warning',
    { size: 2 },
    async ([sender, receiver], sim) => {
      const warnings = collect(receiver, 'warning');
      await Promise.all(upTo(LIMITS.maxUnclaimedMessages + 5000).map((nth) => sender.send(1, 't', nth)));
      const seen = [];
      receiver.subscribe('t', (nth) => seen.push(nth));
      await sender.send(1, 't', 'next');
      await sim.until(() => seen.at(-1) === 'next');
      expect(String(seen)).toBe(String([...upTo(LIMITS.maxUnclaimedMessages), 'next']));
      expect(warnings).toMatchObject([{ code: 'NO_SUBSCRIBER', topic: 't' }]);
    },
  );

  onOverlay(
    'no longer hold a sender back once the handler has unsubscribed',
    { size: 2, limits: { windowMessages: 4 } },
    async ([sender, receiver], sim) => {
      const unsubscribe = receiver.subscribe('t', never);
      const sends = Promise.all(upTo(50).map((nth) => sender.send(1, 't', nth)));
      await sim.sleep(100);
      expect(sender.stats().queuedMessages).toBe(46);
      unsubscribe();
      await sends;
    },
  );
});

describe('joining', () => {
  onOverlay('is refused a rank that is taken, or another strategy', { size: 2 }, async ([root], sim) => {
    const refusal = (options) => errorOf(sim.join({ contacts: [root.address], ...options }));
    expect(await refusal({ rank: 1 })).toMatchObject({
      code: 'JOIN_FAILED',
      message: expect.stringContaining('rank 1 is taken'),
    });
    expect((await refusal({ strategy: 'ring' })).message).toMatch(/uses the strategy 'ack'/);
    expect(root.view.members).toEqual([0, 1]);
  });

  onOverlay('passes a contact that hangs', { size: 3 }, async ([, hung, living], sim) => {
    const wake = sim.pause(hung);
    const joining = sim.join({ contacts: [hung.address, living.address] });
    await sim.sleep(1000);
    wake();
    expect((await joining).rank).toBe(3);
  });
});

describe('keepalives', () => {
  onOverlay('tell a daemon that its own pause got it evicted', { size: 3 }, async ([root, sleeper], sim) => {
    const warnings = collect(sleeper, 'warning');
    const wake = sim.pause(sleeper);
    await sim.until(() => root.view.failed.length > 0);
    wake();
    const { reason, error } = await sleeper.closed;
    expect([reason, error.message]).toEqual([
      'evicted',
      expect.stringMatching(/stood still for 2\d\.\d s: a handler blocked it/),
    ]);
    expect(warnings).toMatchObject([{ code: 'LOOP_PAUSED' }]);
  });

  onOverlay(
    'when off, send nothing and evict only the gone',
    { size: 4, keepalive: { timeMs: 0 } },
    async ([root, sleeper, other, victim], sim) => {
      await sim.sleep(1000);
      const { framesSent } = other.stats();
      const wake = sim.pause(sleeper);
      await sim.sleep(600_000);
      expect([other.stats().framesSent, root.view.failed]).toEqual([framesSent, []]);
      wake();
      sim.kill(victim);
      sim.kill(root);
      await sim.until(() => String(sleeper.view.members) === '1,2');
    },
  );
});

onOverlay('only the own keys of an options object are checked', { size: 1 }, async ([daemon]) => {
  await expect(daemon.fence('f', Object.create({ colour: 'red', data: 7 }))).resolves.toMatchObject({
    data: new Map([[0, 7]]),
  });
  expect(await errorOf(daemon.fence('f', { colour: 'red' }))).toMatchObject({
    code: 'BAD_ARGUMENT',
    message: 'the options of fence has no "colour"; it takes data, members, onFailure, signal',
  });
});
