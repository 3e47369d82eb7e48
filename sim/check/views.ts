import type { View } from '../../lib/overlay/types.ts';
import { type DaemonHistory, type IndexedHistory, nameOf } from './indexed-history.ts';
import type { Report } from './violation.ts';

/** G2 and G8: one sequence of views, each following from the last, which ends with exactly the survivors. */
export function checkViews(history: IndexedHistory, report: Report): void {
  for (const life of history.lives) {
    checkSequence(life, report);
    for (const { view, index } of life.views) {
      const agreed = index < life.bindingBefore && history.views.get(view.epoch)!;
      if (!agreed || agreed.view === view || summary(agreed.view) === summary(view)) continue;
      const other = `${String(history.lives[agreed.life])} saw ${summary(agreed.view)}`;
      report(
        'G2',
        'views-differ',
        `as view ${view.epoch}, ${String(life)} saw ${summary(view)} but ${other}`,
      );
    }
  }
  if (history.terms.survivors !== 'root') checkNoneUndone(history, report);
  const ranks = history.survivors.map(({ rank }) => rank).sort((a, b) => a - b);
  const lastEpoch = Math.max(...history.survivors.map(({ views }) => views.at(-1)!.view.epoch));
  for (const life of history.survivors) {
    const { members, epoch } = life.views.at(-1)!.view;
    const ending = `${String(life)} ends in view ${epoch} of [${members.join()}]`;
    if (epoch < lastEpoch || ranks.some((rank) => !members.includes(rank))) {
      report('G8', 'overlay-split', `${ending}, but [${ranks.join()}] are running, up to view ${lastEpoch}`);
    } else if (members.join() !== ranks.join()) {
      report('G7', 'death-unnoticed', `${ending}, but only [${ranks.join()}] are running`);
    }
  }
}

/** G11: a majority held any view that took effect. So the survivors have it too, unless they excused those who did. */
function checkNoneUndone({ lives, views, terms }: IndexedHistory, report: Report): void {
  const mayExcuse = ({ changes, deaths }: View): boolean =>
    changes.left.length > 0 || deaths.some(({ cause }) => cause === 'gone' || terms.firewalls);
  const excusedUpTo = [...views.values()].findLast(({ view }) => mayExcuse(view))?.view.epoch ?? -1;
  const undone = lives.flatMap((life) =>
    life.views.flatMap(({ view }) => {
      const agreed = views.get(view.epoch)?.view;
      return agreed && agreed !== view && summary(agreed) !== summary(view) ? { life, view, agreed } : [];
    }),
  );
  // The later views of a root whose side was excused are lost with the first.
  const excusedRoots = new Set(undone.flatMap(({ view }) => (view.epoch <= excusedUpTo ? view.root : [])));
  for (const { life, view, agreed } of undone.filter(({ view }) => !excusedRoots.has(view.root)))
    report('G11', 'view-undone', `${String(life)} saw ${summary(view)}, but the others ${summary(agreed)}`);
}

function summary({ size, root, members, failed, changes, deaths }: View): string {
  const died = deaths.map((death) => `${nameOf(death)} ${death.cause}, heir ${death.heir}`).join('; ');
  const lists = `members [${members.join()}], failed [${failed.join()}]`;
  return `{size ${size}, root ${root}, ${lists}, joined [${changes.joined.join()}], left [${changes.left.join()}], died [${died}]}`;
}

function checkSequence(life: DaemonHistory, report: Report): void {
  const announced = new Set<string>();
  let previous: View | undefined;
  for (const { view } of life.views) {
    if (previous && view.epoch !== previous.epoch + 1) {
      report('G2', 'epoch-skipped', `${String(life)} saw view ${view.epoch} after view ${previous.epoch}`);
    } else if (previous && !followsFrom(previous, view)) {
      report('G2', 'view-incoherent', `${String(life)} saw ${summary(view)} after ${summary(previous)}`);
    }
    for (const name of view.deaths.map(nameOf)) {
      if (announced.has(name)) report('G2', 'died-twice', `${String(life)} was told twice that ${name} died`);
      announced.add(name);
    }
    previous = view;
  }
}

function followsFrom(before: View, after: View): boolean {
  const { joined, left, died } = after.changes;
  const gone = [...left, ...died];
  const stayed = before.members.filter((rank) => !gone.includes(rank));
  const failed = [...before.failed, ...died].filter((rank) => !joined.includes(rank));
  const same = (ranks: number[], sorted: readonly number[]): boolean =>
    ranks.sort((a, b) => a - b).join() === sorted.join();
  return (
    stayed.length + gone.length === before.members.length &&
    same([...stayed, ...joined], after.members) &&
    same(failed, after.failed) &&
    same(
      after.deaths.map(({ rank }) => rank),
      died,
    ) &&
    after.members.includes(after.root) &&
    after.size >= before.size
  );
}
