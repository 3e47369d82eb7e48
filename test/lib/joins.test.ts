import { expect } from 'vitest';
import { controlOf } from '../../lib/overlay/member.ts';
import { onOverlay } from './simulated.ts';

/** Starts the ranks 50 ms apart, and resolves when all have joined. */
function joinOneByOne(sim, root, ranks) {
  return Promise.all(
    ranks.map(async (rank, nth) => {
      await sim.sleep(50 * nth);
      return sim.join({ contacts: [root.address], rank });
    }),
  );
}

onOverlay('joiners that nobody expects do not wait for each other', { size: 1 }, async ([root], sim) => {
  const { epoch } = root.view;
  await joinOneByOne(sim, root, [1, 2, 3]);
  expect(root.view.epoch).toBe(epoch + 3);
});

onOverlay(
  'expected joiners share a view, as soon as the last has asked',
  { size: 1 },
  async ([root], sim) => {
    const { epoch } = root.view;
    controlOf(root).expectJoins([1, 2, 3]);
    await joinOneByOne(sim, root, [1, 2, 3]);
    expect(root.view).toMatchObject({ epoch: epoch + 1, members: [0, 1, 2, 3] });
    expect(sim.now()).toBeLessThan(150);
  },
);

onOverlay('an expected joiner that never comes holds nobody for long', { size: 1 }, async ([root], sim) => {
  controlOf(root).expectJoins([1, 2, 3]);
  await joinOneByOne(sim, root, [1, 2]);
  expect(root.view.members).toEqual([0, 1, 2]);
  expect(sim.now()).toBeLessThan(600);
});

onOverlay('a death is not held back by an expected joiner', { size: 2 }, async ([root, peer], sim) => {
  controlOf(root).expectJoins([2, 3]);
  void sim.join({ contacts: [root.address], rank: 2 });
  await sim.sleep(20);
  sim.kill(peer);
  await sim.sleep(20);
  expect(root.view.failed).toEqual([1]);
});
