// What a rank asks of the controller, and tells other worlds through it.

import type { Step } from '../effects.ts';
import type { InputOf } from '../inputs.ts';
import type { ControllerState, Job } from '../state.ts';
import { lookUp, publish, unpublish } from './names.ts';
import { answer, dynamicOf, peerOf } from './worlds.ts';

export function rankAsked(state: ControllerState, step: Step, input: InputOf<'ask'>): void {
  const { job } = step;
  const { rank, id, request } = input;
  // A rank that is being stopped needs no answer, and must leave nothing for the next attempt.
  if (!isRunning(job, input) || job.ranks[rank]?.fate !== 'open') return;
  const asker = peerOf(job, rank);
  switch (request.type) {
    case 'spawn': {
      const { type: _type, ...order } = request;
      return void dynamicOf(job).waiting.push({ parent: rank, id, order, untilMs: null });
    }
    case 'publish':
      return answer(step, rank, id, publish(state, step, asker, request));
    case 'lookup':
      return answer(step, rank, id, lookUp(state, job, asker, request));
    case 'unpublish':
      return answer(step, rank, id, unpublish(job, request.key));
    case 'sync':
      return answer(step, rank, id, { type: 'done' });
  }
}

/** The controller only puts a note in order with the ends of ranks, and keeps nothing of it. */
export function rankTold({ job, effects }: Step, input: InputOf<'tell'>): void {
  if (!isRunning(job, input)) return;
  effects.push({
    type: 'news',
    job,
    news: { type: 'note', from: peerOf(job, input.rank), note: input.note },
  });
}

function isRunning({ ranks }: Job, { rank, attempt }: InputOf<'ask' | 'tell'>): boolean {
  return ranks[rank]?.attempt === attempt && ranks[rank].process === 'running';
}
