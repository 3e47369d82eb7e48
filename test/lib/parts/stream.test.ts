import { expect, test } from 'vitest';
import { DEFAULT_FLOW_LIMITS } from '../../../lib/overlay/limits.ts';
import { Backlog } from '../../../lib/overlay/messaging/backlog.ts';
import { MessageCounters } from '../../../lib/overlay/messaging/counters.ts';
import { InboundStream } from '../../../lib/overlay/messaging/inbound-stream.ts';
import { OutboundStream } from '../../../lib/overlay/messaging/outbound-stream.ts';
import { unpackAny } from '../../../lib/overlay/wire/codec.ts';
import { borrowPayload, decodePayload } from '../../../lib/overlay/wire/payload.ts';
import { LENGTH_BYTES } from '../../../lib/overlay/wire/piece.ts';
import { ROUTED_HEADER_BYTES, RoutedKind } from '../../../lib/overlay/wire/routed.ts';
import { upTo } from '../simulated.ts';
import { rosterOf } from './world.ts';

/** The two ends of a stream from rank 0 to rank 1. Each message is a packet, and the test carries the frames. */
function stream({ keeps = (_packet) => true, lossless = false, limits = {} } = {}) {
  const roster = rosterOf(2);
  const seen = { wire: [], received: [], unhandled: [], losses: [] };
  const kept = [];
  const deps = {
    loop: { mark() {} },
    self: roster.member(0),
    applied: { roster },
    limits: { ...DEFAULT_FLOW_LIMITS, ...limits },
    countersStartAt: 0,
    counters: new MessageCounters(),
    strategy: { lossless, maxPacketMessages: 1 },
    lost: (loss) => seen.losses.push(loss),
    router: {
      send: (_to, kind, body) => seen.wire.push({ kind, body: Buffer.from(body) }),
      sendFrame: (_to, kind, frame) => seen.wire.push({ kind, body: frame.subarray(ROUTED_HEADER_BYTES) }),
    },
    inbox: {
      add({ shape, data, first, messages }, _info, handled) {
        if (shape === 'whole') seen.received.push(decodePayload(data.subarray(LENGTH_BYTES)));
        else if (messages > 0) seen.received.push(`${messages} lost from ${first}`);
        if (handled) seen.unhandled.push(handled);
      },
    },
  };
  const source = new OutboundStream({ ...deps, backlog: new Backlog(deps.limits) }, roster.member(1), {
    sent: (packet) => kept.push(packet),
    replay: (_to, number) => kept.filter((packet) => packet.number >= number && keeps(packet)),
  });
  const destination = new InboundStream(deps, roster.member(0), {}, () => {});
  const send = (values, topic = 'topic') => {
    const promises = values.map((value) => source.add(topic, borrowPayload(value), true));
    source.flush();
    return promises;
  };
  const carry = () => {
    for (destination.flush(); seen.wire.length > 0; destination.flush(), source.flush()) {
      const { kind, body } = seen.wire.shift();
      if (kind === RoutedKind.PACKET) destination.packet(body);
      else if (kind === RoutedKind.PROBE) destination.probe(body);
      else source.reported(unpackAny(body, 'a report'));
    }
  };
  return { ...seen, source, send, carry, counters: deps.counters };
}

test('a packet that comes twice, or after a gap, is ignored', () => {
  const { wire, send, carry, received } = stream();
  void send(upTo(4));
  wire.splice(0, 4, wire[0], wire[0], wire[2], wire[1]);
  carry();
  expect(received).toEqual([0, 1]);
});

test('a repair replays exactly what is missing, before anything new', () => {
  const { wire, source, send, carry, received, counters } = stream();
  void send(upTo(5));
  wire.splice(2, 1);
  carry();
  source.repair();
  void send([5]);
  carry();
  expect(received).toEqual(upTo(6));
  expect(counters.totals).toMatchObject({ messagesSent: 6, messagesReplayed: 3 });
});

test('what the strategy has not kept is one loss at both ends, and the stream goes on', () => {
  const { wire, source, send, carry, received, losses } = stream({ keeps: ({ number }) => number > 3 });
  void send(upTo(5));
  wire.splice(1);
  source.repair();
  carry();
  expect(received).toEqual([0, '3 lost from 1', 4]);
  expect(losses).toEqual([{ from: 0, to: 1, topic: 'topic', first: 1, count: 3 }]);
});

test('a late copy of a packet is not delivered once a probe has passed it', () => {
  const { wire, source, send, carry, received } = stream({ keeps: () => false });
  void send([0]);
  source.repair();
  wire.reverse();
  carry();
  expect(received).toEqual(['1 lost from 0']);
});

test('a strategy that calls itself lossless must keep every packet', () => {
  const { wire, source, send, carry } = stream({ keeps: () => false, lossless: true });
  void send([0]);
  wire.pop();
  source.repair();
  expect(carry).toThrow('a lossless strategy replays every packet');
});

test('a slow handler stops its topic after one window, and no other topic', () => {
  const { send, carry, received, unhandled } = stream({ limits: { windowMessages: 4 } });
  void send(upTo(6));
  void send(['other'], 'another topic');
  carry();
  expect(received).toEqual([0, 1, 2, 3, 'other']);
  unhandled.shift()();
  carry();
  expect(received.slice(5)).toEqual([4]);
});

test('a send resolves when the strategy settles it, and the rest reject when the stream fails', async () => {
  const { source, send } = stream({ limits: { windowMessages: 4 } });
  const promises = send(upTo(5));
  source.settle(1);
  source.fail(new Error('it died'));
  const outcomes = await Promise.allSettled(promises);
  expect(outcomes.map(({ status }) => status === 'fulfilled')).toEqual([true, true, false, false, false]);
});

test('it has drained only when a report has covered every packet', () => {
  const { source, send, carry } = stream();
  void send([0]);
  source.settle(0);
  expect(source.drain()).toBe(false);
  carry();
  expect(source.drain()).toBe(true);
});
