// Histories of the kinds that broke PRRTE. With 16 daemons the tree is
//   0 → 1 2;  1 → 3 5;  2 → 4 6;  3 → 7 11;  4 → 8 12;  5 → 9 13;  6 → 10 14;  7 → 15.
import { describe, expect } from 'vitest';
import { inspectBatch } from '../../lib/overlay/wire/inspect.ts';
import { scenario } from './story.ts';

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
const named = (name: string) => (frame) => JSON.stringify(frame.body).includes(`${name}"`);
const ranksOf = (results) => results.map(({ data }) => [...data.keys()].join());

describe('repairs', () => {
  scenario("the last child's number equals the size", { size: 5 }, async (story) => {
    await story.kill(1);
    expect(await story.tree()).toBe('2<0 3<0 4<2');
  });

  scenario('a daemon far from the root dies', { size: 16 }, async (story) => {
    await story.traffic();
    await story.kill(15);
    await story.settle();
    expect(story.daemons[14].view.deaths).toEqual([{ rank: 15, incarnation: 1, cause: 'gone', heir: null }]);
  });

  scenario('a relay dies under traffic', { size: 8 }, async (story) => {
    const inbox = story.inbox(story.daemons[4], 'numbers');
    const held = story.hold({ type: 'packet', from: 1, to: 0, where: named('numbers') });
    const sends = upTo(20).map((number) => story.daemons[7].send(4, 'numbers', number));
    await held.caught;
    await story.kill(1);
    await Promise.all(sends);
    await story.sim.until(() => inbox.length >= 20);
    held.release();
    await story.sim.sleep(100);
    expect(inbox).toEqual(upTo(20));
  });

  scenario('two neighbours on one path die at once', { size: 8 }, async (story) => {
    await story.traffic();
    await story.kill(1, 3);
    expect(await story.tree()).toBe('2<0 4<2 5<0 6<2 7<5');
  });

  scenario('a daemon dies, then its heir before the first notice', { size: 8 }, async (story) => {
    await story.traffic();
    const notice = story.hold({ type: 'view' });
    await story.kill(1);
    await notice.caught;
    await story.kill(5);
    notice.release();
    expect(await story.tree()).toBe('2<0 3<0 4<2 6<2 7<3');
  });

  scenario('a daemon dies, then its heir after the first notice', { size: 8 }, async (story) => {
    await story.kill(1);
    expect(await story.tree()).toBe('2<0 3<5 4<2 5<0 6<2 7<3');
    await story.traffic();
    await story.kill(5);
    expect(await story.tree()).toBe('2<0 3<0 4<2 6<2 7<3');
  });

  scenario('the root dies, then its heir during the takeover', { size: 8 }, async (story) => {
    await story.traffic();
    const firstView = story.hold({ type: 'view', from: 2 });
    await story.kill(0);
    await firstView.caught;
    await story.kill(2);
    firstView.release();
    await story.settle();
    expect(story.daemons[7].view).toMatchObject({ root: 6, failed: [0, 2] });
  });

  scenario(
    'a new parent adopts a child before the child has noticed the death',
    { size: 8 },
    async (story) => {
      const [old, child] = [story.daemons[1], story.daemons[3]];
      const heal = story.sim.cutLink(old, child, { oneWay: true });
      await story.traffic();
      const killedAtMs = story.sim.now();
      await story.kill(1);
      await story.sim.until(() => child.parent === 5);
      expect(story.sim.now() - killedAtMs).toBeLessThan(100);
      heal();
    },
  );
});

// Random histories are too unlikely to come this way. With 7 daemons the succession starts 0, 2, 6.
describe('rare branches', () => {
  scenario('a packet comes late on the old path', { size: 16 }, async (story) => {
    const reached = story.reach('old-round-dropped');
    const [relay, source, destination] = [5, 9, 13].map((rank) => story.daemons[rank]);
    const inbox = story.inbox(destination, 'word');
    // The packet queues behind these, and the link outlasts the repair that takes it off the path.
    for (const topic of 'abcdefgh') {
      destination.subscribe(topic, () => {});
      void relay.send(13, topic, new Uint8Array(4 * 1024 * 1024));
    }
    await story.sim.sleep(1);
    await Promise.all([source.send(13, 'word', 'once'), story.kill(1), reached]);
    await story.sim.sleep(100);
    expect(inbox).toEqual(['once']);
  });

  scenario(
    'an heir sleeps through the takeover with a view that nobody else has',
    { size: 7 },
    async (story) => {
      const reached = story.reach('log-truncated');
      const views = [1, 4, 6].map((to) => story.hold({ type: 'view', to }));
      await story.kill(5);
      await views[2].caught;
      await story.pause(2, 1.7);
      await story.kill(0);
      const newTerm = story.hold({ type: 'status', where: ({ body }) => body.term > 1 });
      const old = [1, 4, 6].map((to) =>
        story.hold({ type: 'view', to, where: ({ body }) => body.term === 1 }),
      );
      // Otherwise the heir may back the winner's stale request, and never stand and fetch its log.
      const request = story.hold({ type: 'request', from: 6, to: 2 });
      for (const { release } of views) release();
      await reached;
      for (const { release } of [newTerm, request, ...old]) release();
      await story.settle();
      expect(story.daemons[3].view).toMatchObject({ root: 6, failed: [0, 2, 5] });
    },
  );

  scenario("a paused heir's claim reaches a voter just before its rival's", { size: 7 }, async (story) => {
    const reached = story.reach('claim-outbid');
    const claim = (from, to) => story.hold({ from, to, where: ({ body }) => body.request?.claim > 0 });
    const [stale, ...others] = [4, 1, 3, 5, 6].map((to) => claim(2, to));
    const rival = claim(6, 4);
    await story.kill(0);
    await stale.caught;
    await story.pause(2, 4);
    await rival.caught;
    stale.release();
    await story.sim.sleep(1200);
    rival.release();
    await reached;
    await story.sim.until(() => story.daemons[4].view.root === 6);
    for (const { release } of others) release();
  });
});

describe('newcomers', () => {
  scenario('shrink, grow, then fence', { size: 6 }, async (story) => {
    await story.leave(2);
    await story.kill(3);
    await story.settle();
    await story.join();
    await story.settle();
    const results = await Promise.all(story.living.map((daemon) => daemon.fence('all', { data: 1 })));
    expect(ranksOf(results)).toEqual(Array(5).fill('0,1,4,5,6'));
  });

  scenario("a newcomer's parent is dead", { size: 7 }, async (story) => {
    const admission = story.hold({ type: 'view', to: 3 });
    const joining = story.join();
    await admission.caught;
    await story.kill(3);
    admission.release();
    const newcomer = await joining;
    await story.settle();
    expect([newcomer.rank, newcomer.parent]).toEqual([7, 1]);
  });

  scenario("a newcomer's first xcast is number 50", { size: 4 }, async (story) => {
    for (const daemon of story.daemons) story.inbox(daemon, 'numbers');
    for (const number of upTo(50)) await story.daemons[1].xcast('numbers', number);
    const inbox = story.inbox(await story.join(), 'numbers');
    await story.settle();
    await story.daemons[1].xcast('numbers', 50);
    await story.sim.sleep(10);
    expect(inbox).toEqual([50]);
  });

  scenario('an xcast meets a daemon that is still starting', { size: 4 }, async (story) => {
    for (const daemon of story.daemons) story.inbox(daemon, 'early');
    const snapshot = story.hold({ type: 'snapshot' });
    const joining = story.join();
    await snapshot.caught;
    const xcast = story.daemons[3].xcast('early', 'bird');
    await story.sim.sleep(20);
    snapshot.release();
    const newcomer = await joining;
    await xcast;
    const inbox = story.inbox(newcomer, 'early');
    await story.sim.sleep(10);
    expect(inbox).toEqual(['bird']);
  });
});

describe('fences', () => {
  scenario("a death while a fence's outcome is on its way down", { size: 8 }, async (story) => {
    const outcome = story.hold({ type: 'fence', from: 1, where: named('step') });
    const fences = story.daemons.map((daemon) => daemon.fence('step', { data: daemon.rank }));
    await outcome.caught;
    await story.kill(1);
    const results = await Promise.all(fences.toSpliced(1, 1));
    outcome.release();
    expect(ranksOf(results)).toEqual(Array(7).fill('0,1,2,3,4,5,6,7'));
    expect(results.flatMap(({ failed }) => failed)).toEqual([]);
  });

  scenario('a duplicate or late contribution', { size: 8 }, async (story) => {
    const enter = (daemon, round) => daemon.fence('step', { data: round, onFailure: 'continue' });
    // What 1 passes on for 3, 5 and 7 is repeated on the new path, and then comes late on the old one.
    const late = story.hold({ type: 'contributions', from: 1, where: named('step') });
    const fences = story.daemons.map((daemon) => enter(daemon, 'first'));
    await late.caught;
    await story.sim.sleep(10);
    story.sim.resetLink(story.daemons[0], story.daemons[2]);
    await story.sim.sleep(10);
    late.release();
    await Promise.all(fences);

    let isOver = false;
    const second = story.daemons.slice(0, 7).map((daemon) => enter(daemon, 'second'));
    void Promise.race(second).then(() => (isOver = true));
    await story.sim.sleep(100);
    expect(isOver).toBe(false);
    const results = await Promise.all([...second, enter(story.daemons[7], 'second')]);
    for (const { data } of results) expect([...data.values()]).toEqual(Array(8).fill('second'));
  });

  scenario('a name reused at once by a fast member', { size: 8 }, async (story) => {
    const slow = story.hold({ type: 'fence', to: 7, where: named('step') });
    const twice = async (daemon) => [
      await daemon.fence('step', { data: 1 }),
      await daemon.fence('step', { data: 2 }),
    ];
    const runs = story.daemons.map(twice);
    await slow.caught;
    await story.sim.sleep(50);
    slow.release();
    for (const rounds of await Promise.all(runs)) {
      expect(rounds.map(({ data }) => [...data.values()].join(''))).toEqual(['11111111', '22222222']);
    }
  });

  scenario('a non-member dies during a fence', { size: 8 }, async (story) => {
    const enter = (rank) => story.daemons[rank].fence('some', { members: [4, 7], data: rank });
    const first = enter(7);
    await story.sim.sleep(1);
    await story.kill(1);
    await story.settle();
    const results = await Promise.all([first, enter(4)]);
    expect(ranksOf(results)).toEqual(['4,7', '4,7']);
    expect(results[0].failed).toEqual([]);
  });
});

describe('links and identities', () => {
  scenario('a second, failing handshake does not cut the good link', { size: 4 }, async (story) => {
    const [parent, child] = [story.daemons[1], story.daemons[3]];
    const hellos: Uint8Array[] = [];
    story.sim.network.taps.add({
      delivered(from, to, batch) {
        if (hellos.length === 2 || from !== parent.process || to !== child.process) return;
        if (inspectBatch(batch).some(({ type }) => type === 'hello')) hellos.push(batch);
      },
    });
    for (const count of [1, 2]) {
      story.sim.resetLink(parent, child);
      await story.sim.until(() => hellos.length === count);
      await story.sim.sleep(100);
    }
    const goodLink = [...child.process.sockets];
    for (const batch of [hellos[0], hellos[1].subarray(0, -1)]) {
      await new Promise((ended) => {
        const opened = () => connection.send(batch);
        const connection = parent.process.dial(child.address, { opened, ended, received() {}, drained() {} });
      });
    }
    await story.traffic();
    expect([...child.process.sockets]).toEqual(goodLink);
  });

  scenario('sends queued on a failed handshake settle', { size: 8 }, async (story) => {
    const handshake = story.hold({ type: 'hello', from: 5, to: 3 });
    await story.kill(1);
    await handshake.caught;
    const inbox = story.inbox(story.daemons[7], 'queued');
    const toTheDead = story.daemons[5].send(3, 'queued', 'lost').catch(({ code }) => code);
    const pastTheDead = story.daemons[5].send(7, 'queued', 'kept');
    await story.kill(3);
    handshake.release();
    expect([undefined, 'PEER_FAILED']).toContain(await toTheDead);
    await pastTheDead;
    await story.sim.until(() => inbox.length > 0);
    expect(inbox).toEqual(['kept']);
  });

  scenario('a leave is not a failure', { size: 8 }, async (story) => {
    const staying = story.daemons.toSpliced(1, 1);
    const fences = staying.map((daemon) => daemon.fence('step', { data: 1 }));
    await story.traffic();
    await story.leave(1);
    expect(ranksOf(await Promise.all(fences))).toEqual(Array(7).fill('0,2,3,4,5,6,7'));
    await story.settle();
    expect(story.daemons[7].view).toMatchObject({ failed: [], changes: { left: [1], died: [] } });
  });

  scenario('frames of an old incarnation are dropped', { size: 8 }, async (story) => {
    const inbox = story.inbox(story.daemons[4], 'word');
    // The frame has left its sender behind, and waits between two daemons that stay.
    const stale = story.hold({ type: 'packet', from: 0, to: 2, where: named('word') });
    void story.daemons[7].send(4, 'word', 'old');
    await stale.caught;
    await story.kill(7);
    const joining = story.join({ rejoin: true });
    await story.sim.sleep(50);
    stale.release();
    const reborn = await joining;
    await reborn.send(4, 'word', 'new');
    await story.sim.until(() => inbox.includes('new'));
    expect([reborn.rank, reborn.incarnation]).toEqual([7, 2]);
    // It may count only while its sender still does; the checker holds every message to that.
    expect(inbox.filter((word) => word === 'new')).toEqual(['new']);
    expect(inbox.at(-1)).toBe('new');
  });

  scenario('counters pass 2^32', { size: 8, countersStartAt: 2 ** 32 - 3 }, async (story) => {
    const inbox = story.inbox(story.daemons[4], 'numbers');
    const indexes: number[] = [];
    story.hold({ type: 'packet', to: 4, where: ({ body }) => indexes.push(body.number) < 0 });
    for (const number of upTo(8)) {
      await story.daemons[7].send(4, 'numbers', number);
      await story.traffic();
      if (number === 2) await story.kill(1);
      if (number === 4) await story.kill(0);
    }
    await story.sim.until(() => inbox.length >= 8);
    expect(inbox).toEqual(upTo(8));
    expect(Math.max(...indexes)).toBeGreaterThan(2 ** 32);
  });
});
