// What relays' rings save and cost. At radix 2, daemon 7 reaches the root through 3 and 1, and daemon 11 through 3.
import { setTimeout as sleep } from 'node:timers/promises';
import { median, upTo } from '../harness/comparison.ts';
import { withOverlay } from '../harness/overlay.ts';
import { figure } from '../harness/report.ts';
import { sendRate } from './messaging.ts';
import { type Effort, fewRounds, type Suite, scaled } from './suite.ts';

const RING_MESSAGES = 4096;
const UNDER_WAY = 4000;

/** Returns the relay's processor time for a message of each size in µs, and the MiB that it keeps after the small ones. */
function relayCosts(sourceOnly: boolean, effort: Effort): Promise<number[]> {
  return withOverlay(3, { strategy: 'ring', sourceOnly }, async (daemon) => {
    const timeOf = async (count: number, bytes: number): Promise<number> => {
      const before = await daemon(0).call('cpuMicroseconds');
      await sendRate(daemon(1), daemon(2), count, bytes);
      return ((await daemon(0).call('cpuMicroseconds')) - before) / count;
    };
    await timeOf(scaled(effort, 500_000), 64);
    const small = await timeOf(scaled(effort, 500_000), 64);
    const { retainedBytes } = await daemon(0).call('stats');
    return [small, await timeOf(scaled(effort, 200), 2 ** 20), retainedBytes / 2 ** 20];
  });
}

/** Daemon 1 hangs with messages under way, and dies. Returns the KiB that the source sends after that, and the losses. */
function repair(sourceOnly: boolean, hasOtherTraffic: boolean): Promise<[number, number]> {
  return withOverlay(12, { radix: 2, ringMessages: RING_MESSAGES, sourceOnly }, async (daemon) => {
    const source = daemon(7);
    await Promise.all([
      daemon(0).call('expect', UNDER_WAY, 64),
      daemon(11).call('expect', RING_MESSAGES, 64),
    ]);
    daemon(1).child.kill('SIGSTOP');
    await source.call('send', 0, UNDER_WAY, 64);
    if (hasOtherTraffic) await source.call('send', 11, RING_MESSAGES, 64);
    await sleep(300);
    const before = await source.call('stats');
    daemon(1).kill();
    const { lost } = await daemon(0).call('received');
    return [((await source.call('stats')).bytesSent - before.bytesSent) / 1024, lost];
  });
}

export const relayRings: Suite = {
  hosts: 0,
  async *run(effort) {
    const samples: number[][][] = [[], []];
    for (const _ of upTo(fewRounds(effort).rounds)) {
      for (const [column, sourceOnly] of [true, false].entries()) {
        const [[resentKib], [, lost]] = [await repair(sourceOnly, false), await repair(sourceOnly, true)];
        samples[column]?.push([resentKib, lost, ...(await relayCosts(sourceOnly, effort))]);
      }
    }
    const measures = [
      `KiB that the source sends in a repair, with ${figure(UNDER_WAY)} messages under way`,
      "messages lost, if other traffic has filled the source's ring",
      "µs of a relay's processor for 64 B",
      "µs of a relay's processor for 1 MiB",
      'MiB that a relay keeps after a stream of 64 B',
    ];
    yield {
      title: "Relays' rings",
      header: ['', 'at the source alone', 'hop by hop'],
      rows: measures.map((measure, at) => [
        measure,
        ...samples.map((rows) => figure(median(rows.map((row) => row[at] ?? Number.NaN)))),
      ]),
    };
  },
};
