import { setTimeout as sleep } from 'node:timers/promises';
import { expectThat, median, upTo } from '../harness/comparison.ts';
import { withOverlay } from '../harness/overlay.ts';
import { figure } from '../harness/report.ts';
import type { FounderOptions } from '../workers/daemon.ts';
import { sendRate } from './messaging.ts';
import { type Effort, fewRounds, type Suite, scaled } from './suite.ts';

const STRATEGIES = ['ack', 'ring'] as const;

/** Returns the rate, the frames for 1,000 streamed messages and for one round trip, and the sender's retained MiB. */
function steadyCosts(strategy: 'ack' | 'ring', effort: Effort): Promise<number[]> {
  return withOverlay(3, { strategy }, async (daemon, all) => {
    const frames = async (): Promise<number> =>
      (await Promise.all(all.map((each) => each.call('stats')))).reduce(
        (sum, stats) => sum + stats.framesSent,
        0,
      );
    const [count, trips] = [scaled(effort, 500_000), scaled(effort, 1000)];
    await sendRate(daemon(1), daemon(2), count, 64);
    const before = await frames();
    const rate = await sendRate(daemon(1), daemon(2), count, 64);
    await sleep(100);
    const streamed = await frames();
    const { retainedBytes } = await daemon(1).call('stats');
    await daemon(1).call('roundTrip', 2, trips);
    return [
      rate,
      (1000 * (streamed - before)) / count,
      ((await frames()) - streamed) / trips,
      retainedBytes / 2 ** 20,
    ];
  });
}

/** Daemon 3 streams to the root through daemon 1, which is killed. Returns the longest gap between two messages. */
function recoveryMs(strategy: 'ack' | 'ring', effort: Effort): Promise<number> {
  return withOverlay(4, { strategy, radix: 2 }, async (daemon) => {
    const count = scaled(effort, 1_500_000, 300_000);
    await daemon(0).call('expect', count, 64, true);
    const sending = daemon(3).call('send', 0, count, 64);
    while ((await daemon(0).call('stats')).messagesDelivered < count / 4) await sleep(5);
    daemon(1).kill();
    const [{ lost, longestGapMs }] = await Promise.all([daemon(0).call('received'), sending]);
    expectThat(lost === 0, `${strategy} lost ${lost} messages`);
    expectThat((await daemon(0).call('stats')).links === 2, 'the stream ended before the repair');
    return longestGapMs;
  });
}

/** Stops the relay, sends `count` messages into it, and kills it. Returns how many were lost. */
function lostOf(options: FounderOptions, count: number): Promise<number> {
  return withOverlay(4, { ...options, radix: 2 }, async (daemon) => {
    await daemon(0).call('expect', count, 64);
    daemon(1).child.kill('SIGSTOP');
    await daemon(3).call('pour', 0, count, 64);
    await sleep(300);
    daemon(1).kill();
    return (await daemon(0).call('received')).lost;
  });
}

export const strategies: Suite = {
  hosts: 0,
  async *run(effort) {
    const samples = { ack: [] as number[][], ring: [] as number[][] };
    for (const _ of upTo(fewRounds(effort).rounds)) {
      for (const name of STRATEGIES)
        samples[name].push([...(await steadyCosts(name, effort)), await recoveryMs(name, effort)]);
    }
    const measures = [
      'sends of 64 B a second',
      'frames for 1,000 streamed sends',
      'frames for a round trip',
      'MiB kept after the stream',
      'ms without a message when the relay is killed',
    ];
    const cells = (at: number): string[] =>
      STRATEGIES.map((name) => figure(median(samples[name].map((row) => row[at] ?? Number.NaN))));
    yield {
      title: 'Ring against ack',
      header: ['', ...STRATEGIES],
      rows: measures.map((measure, at) => [measure, ...cells(at)]),
    };

    const rows = [];
    for (const count of effort.scale < 1 ? [6000] : [4000, 6000, 100_000]) {
      rows.push([
        figure(count),
        await lostOf({}, count),
        await lostOf({ strategy: 'ring' }, count),
        await lostOf({ ringMessages: 4096 }, count),
      ]);
    }
    yield {
      title: 'Messages lost with a relay that hangs and then dies',
      header: ['sent meanwhile', 'ack', 'ring', 'ring of 4,096'],
      rows,
    };
  },
};
