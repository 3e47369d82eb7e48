// The names that ranks publish, as with MPI_Publish_name. All jobs of a DVM see them, and they go with their attempt.

import { MPI_LIMITS } from '../../mpi/limits.ts';
import { type Answer, type DynamicRequest, isSamePeer, type Lookup, type Peer } from '../../wire/dynamic.ts';
import type { Step } from '../effects.ts';
import { jobsOf } from '../job-index.ts';
import type { ControllerState, Job } from '../state.ts';
import type { Dynamic } from './state.ts';
import { dynamicOf } from './worlds.ts';

type Name = Dynamic['names'][number];

export function publish(
  state: ControllerState,
  { job, effects }: Step,
  by: Peer,
  { key, value, once }: Extract<DynamicRequest, { type: 'publish' }>,
): Answer {
  const { names } = dynamicOf(job);
  // Several clients of one port each leave a name under the same key.
  if (!once && namesUnder(state, key).length > 0) return { type: 'taken' };
  const bytes = names.reduce(
    (sum, name) => sum + name.key.length + name.value.length,
    key.length + value.length,
  );
  if (names.length >= MPI_LIMITS.maxNames || bytes > MPI_LIMITS.maxNameBytes) return { type: 'refused' };
  names.push({ key, value, by, once, reader: null });
  effects.push({ type: 'news', job, news: { type: 'published', key } });
  return { type: 'done' };
}

/**
 * Two sides of a connection each leave a name to be read once, and then take the other's. When several clients connect
 * to one port, those takes must pair up. So the first to take one keeps its own for the side that it took from.
 * The asker says which that is, since its threads may be using several ports at once.
 */
export function lookUp(
  state: ControllerState,
  job: Job,
  asker: Peer,
  { key, inExchangeFor }: Lookup,
): Answer {
  const all = namesUnder(state, key);
  const found =
    all.find(({ name: { reader } }) => reader && isSamePeer(reader, asker)) ??
    all.find(({ name }) => !name.reader);
  if (!found) return { type: 'missing' };
  const { name, among } = found;
  if (name.once) {
    among.splice(among.indexOf(name), 1);
    const own = job.dynamic?.names.find(
      (left) => left.key === inExchangeFor && !left.reader && isSamePeer(left.by, asker),
    );
    if (own && !name.reader) own.reader = name.by;
  }
  return { type: 'found', value: name.value, by: name.by };
}

export function unpublish(job: Job, key: string): Answer {
  const { names } = dynamicOf(job);
  const at = names.findIndex((name) => name.key === key);
  if (at < 0) return { type: 'missing' };
  names.splice(at, 1);
  return { type: 'done' };
}

function namesUnder(state: ControllerState, key: string): { name: Name; among: Name[] }[] {
  return jobsOf(state).running.flatMap(({ dynamic, ending, breakdown }) => {
    const among = ending || breakdown ? [] : (dynamic?.names ?? []);
    return among.filter((name) => name.key === key).map((name) => ({ name, among }));
  });
}
