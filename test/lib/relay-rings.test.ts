// At radix 2, daemon 7 reaches the root through 3 and 1, and daemon 11 through 3 alone.
import { expect } from 'vitest';
import { ringStrategy } from '../../lib/overlay/messaging/reliable/ring.ts';
import { collect, onOverlay, upTo } from './simulated.ts';

const overlay = { size: 12, strategy: ringStrategy({ maxMessages: 4 }) };

async function sendEach(from, to, topic, count) {
  for (const number of upTo(count)) await from.send(to, topic, number);
}

/** Three messages from 7 to the root get as far as daemon 1, which hangs. */
async function sendIntoHang(daemons, sim) {
  const got = [];
  daemons[0].subscribe('data', (number) => got.push(number));
  sim.pause(daemons[1]);
  await sendEach(daemons[7], 0, 'data', 3);
  await sim.sleep(10);
  const losses = [collect(daemons[0], 'loss'), collect(daemons[7], 'loss')];
  const replayed = () => [3, 7].map((rank) => daemons[rank].stats().messagesReplayed);
  return { got, losses, replayed };
}

onOverlay(
  'the relay that is nearest to the gap replays, and the source does not',
  overlay,
  async (daemons, sim) => {
    const { got, replayed } = await sendIntoHang(daemons, sim);
    expect(daemons[3].stats().retainedMessages).toBe(3);
    sim.kill(daemons[1]);
    await sim.sleep(1000);
    expect({ got, replayed: replayed() }).toEqual({ got: [0, 1, 2], replayed: [3, 0] });
    await sim.sleep(120_000);
    expect(daemons[3].stats().retainedBytes).toBe(0);
  },
);

onOverlay(
  "what the source's ring has dropped is not lost while a relay holds it",
  overlay,
  async (daemons, sim) => {
    const { got, losses } = await sendIntoHang(daemons, sim);
    await sendEach(daemons[7], 11, 'other', 4);
    await sim.sleep(10);
    sim.kill(daemons[1]);
    await sim.sleep(1000);
    expect({ got, losses }).toEqual({ got: [0, 1, 2], losses: [[], []] });
  },
);

onOverlay(
  'a recall that comes after its packets have aged out ends in a loss at both ends',
  { size: 12, strategy: ringStrategy({ maxAgeMs: 1000 }) },
  async (daemons, sim) => {
    const { got, losses, replayed } = await sendIntoHang(daemons, sim);
    let isRecalled = false;
    const release = sim.hold(({ type }) => type === 'recall' && (isRecalled = true));
    sim.kill(daemons[1]);
    await sim.until(() => isRecalled);
    await sim.sleep(2000);
    release();
    await sim.sleep(1000);
    const loss = { from: 7, to: 0, topic: 'data', first: 0, count: 3 };
    await daemons[7].send(0, 'data', 'next');
    await sim.sleep(10);
    expect({ got, losses, replayed: replayed() }).toEqual({
      got: ['next'],
      losses: [[loss], [loss]],
      replayed: [0, 0],
    });
  },
);

onOverlay('a source sends nothing new until its recall is answered', overlay, async (daemons, sim) => {
  const { got } = await sendIntoHang(daemons, sim);
  let isRecalled = false;
  const release = sim.hold(({ type }) => type === 'recall' && (isRecalled = true));
  sim.kill(daemons[1]);
  await sim.until(() => isRecalled);
  const next = daemons[7].send(0, 'data', 3);
  await sim.sleep(100);
  expect(daemons[7].stats().queuedMessages).toBe(1);
  release();
  await next;
  await sim.sleep(10);
  expect(got).toEqual([0, 1, 2, 3]);
});
