// A reliable-send strategy of a user's own. It must pass the conformance suite and carry real daemons' messages.
import assert from 'node:assert/strict';
import { Daemon, type Packet, type Strategy, type StrategyInstance, type StrategyPort } from 'radixrun';
import { checkStrategy, type ConformanceOptions } from 'radixrun/sim';

const CONFIRM_AFTER_MS = 5;
const hooksCalled = new Set<keyof StrategyInstance>();

/** A send resolves when its destination confirms it. One confirmation covers all packets up to its number. */
class Confirmations implements StrategyInstance {
  private readonly unconfirmed = new Map<number, Packet[]>();
  private readonly latest = new Map<number, number>();
  private readonly timers = new Map<number, { cancel(): void }>();

  constructor(private readonly port: StrategyPort) {
    assert(port.silenceTimeoutMs > 0);
  }

  sent(packet: Packet): void {
    hooksCalled.add('sent');
    assert(Number.isFinite(this.port.now()) && Number.isInteger(this.port.nextHop(packet.to)));
    this.unconfirmed.set(packet.to, [...(this.unconfirmed.get(packet.to) ?? []), packet]);
    // The destination must ignore a packet that it has already.
    if (packet.number % 7 === 0) this.port.resend(packet);
  }

  replay(to: number, number: number): Iterable<Packet> {
    hooksCalled.add('replay');
    return (this.unconfirmed.get(to) ?? []).filter((packet) => packet.number >= number);
  }

  arrived(from: number, number: number): void {
    hooksCalled.add('arrived');
    this.latest.set(from, number);
    this.confirmSoon(from);
  }

  repaired(from: number): void {
    hooksCalled.add('repaired');
    if (this.latest.has(from)) this.confirmSoon(from);
  }

  signalled(from: number, payload: unknown): void {
    hooksCalled.add('signalled');
    const { upTo } = payload as { upTo: number };
    this.unconfirmed.set(from, (this.unconfirmed.get(from) ?? []).filter(({ number }) => number > upTo));
    this.port.settle(from, upTo);
  }

  forget(rank: number): void {
    hooksCalled.add('forget');
    this.timers.get(rank)?.cancel();
    for (const byRank of [this.unconfirmed, this.latest, this.timers]) byRank.delete(rank);
  }

  retained(): { messages: number; bytes: number } {
    hooksCalled.add('retained');
    const packets = [...this.unconfirmed.values()].flat();
    return {
      messages: packets.reduce((sum, { messages }) => sum + messages, 0),
      bytes: packets.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
    };
  }

  private confirmSoon(from: number): void {
    if (this.timers.has(from)) return;
    const confirm = (): void => {
      this.timers.delete(from);
      this.port.signal(from, { upTo: this.latest.get(from) });
    };
    this.timers.set(from, this.port.after(CONFIRM_AFTER_MS, confirm));
  }
}

const strategy: Strategy = {
  name: 'confirmations',
  lossless: true,
  maxPacketMessages: 4,
  create: (port) => new Confirmations(port),
};

const options: ConformanceOptions = { histories: 30, seed: 1, acknowledged: true, retainsNothing: true };
await checkStrategy(strategy, options);
assert.deepEqual([...hooksCalled].sort(), ['arrived', 'forget', 'repaired', 'replay', 'retained', 'sent', 'signalled']);

const neverSettles: Strategy = {
  name: 'never-settles',
  create: () => ({ sent() {}, replay: () => [], forget() {}, retained: () => ({ messages: 0, bytes: 0 }) }),
};
await assert.rejects(checkStrategy(neverSettles, { histories: 5 }), /never-settles/);

const listen = '127.0.0.1:0';
const root = await Daemon.start({ listen, strategy });
const peer = await Daemon.join({ listen, strategy, secret: root.secret, contacts: [root.address] });
const numbers = Array.from({ length: 100 }, (_, index) => index);
const received: number[] = [];
const complete = new Promise<void>((resolve) => {
  root.subscribe<number>('number', (number) => received.push(number) === numbers.length && resolve());
});
await Promise.all([complete, ...numbers.map((number) => peer.send(0, 'number', number))]);
assert.deepEqual(received, numbers);
assert.equal(peer.stats().retainedMessages, 0);
await peer.close();
await root.close();
console.log('ok');
