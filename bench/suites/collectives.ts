import { compare, expectThat, median, upTo } from '../harness/comparison.ts';
import { type RemoteDaemon, withOverlay } from '../harness/overlay.ts';
import { figure } from '../harness/report.ts';
import { sharedNowMs } from '../harness/worker.ts';
import { type Suite, scaled } from './suite.ts';

/** The repair kills inner daemons, and at the default radix a tree of 32 has none. */
const REPAIR_RADIX = 4;

async function fenceMs(daemons: Iterable<RemoteDaemon>, count: number): Promise<number> {
  return median(await Promise.all(Array.from(daemons, (each) => each.call('fences', count))));
}

export const collectives: Suite = {
  hosts: 0,
  async *run(effort) {
    const count = scaled(effort, 100);
    const radixes = [2, 8, 64];
    const rows = [];
    for (const size of effort.scale < 1 ? [4] : [4, 16, 64]) {
      const cells = [];
      for (const radix of radixes) {
        const times = await withOverlay(size, { radix }, async (daemon, all) => {
          const round = async (): Promise<number[]> => [
            await daemon(size - 1).call('xcasts', count),
            await fenceMs(all, count),
          ];
          await round();
          const measured = await round();
          const heard = await Promise.all(all.map((each) => each.call('xcastsHeard')));
          expectThat(
            heard.every((each) => each === 2 * count),
            'an xcast did not reach everyone',
          );
          return measured;
        });
        cells.push(times.map(figure).join(' / '));
      }
      rows.push([size, ...cells]);
    }
    yield {
      title: 'Xcast / fence, in ms',
      header: ['daemons', ...radixes.map((radix) => `radix ${radix}`)],
      rows,
    };
  },
};

export const repair: Suite = {
  hosts: 0,
  async *run(effort) {
    const size = scaled(effort, 32, 12);
    // Each trial kills another child of the root, whose own subtree no earlier trial has changed.
    const victims = upTo(REPAIR_RADIX).map((at) => at + 1);
    const work = {
      title: `A new view on ${size} daemons after kill -9`,
      unit: 'ms',
      better: 'lower',
    } as const;
    yield await withOverlay(size, { radix: REPAIR_RADIX }, async (daemon, all) => {
      const living = new Set(all);
      await fenceMs(living, scaled(effort, 100));
      const rounds = Math.min(effort.rounds, victims.length);
      return compare(
        { ...work, targets: [{ ours: 'repair', peer: 'a fence', factor: 10 }] },
        { rounds, warmUp: false },
        {
          'a fence': () => fenceMs(living, scaled(effort, 50)),
          async repair() {
            const victim = victims.shift() as number;
            living.delete(daemon(victim));
            const seen = Array.from(living, (each) => each.call('deathSeen', victim));
            await Promise.all(Array.from(living, (each) => each.call('xcastsHeard')));
            const killedAtMs = sharedNowMs();
            daemon(victim).kill();
            return Math.max(...(await Promise.all(seen))) - killedAtMs;
          },
        },
      );
    });
  },
};
