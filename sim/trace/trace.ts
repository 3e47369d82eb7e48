import { inspectBatch } from '../../lib/overlay/wire/inspect.ts';
import { nameOf } from '../check/indexed-history.ts';
import type { Life, Observation } from '../history/observation.ts';
import { isJobMilestone } from '../jobs/describe.ts';
import type { Plan } from '../plan/plan.ts';
import { type RunOptions, runPlan, type Verdict } from '../plan/run.ts';
import type { Tap } from '../world/network.ts';
import { compact } from './compact.ts';
import { describeObservation } from './describe.ts';

const SHOWN_MESSAGES = 200;

/** What happened inside the daemons and between them, which no application sees. */
export type InternalEvent = { readonly atMs: number; readonly life: Life } & (
  | {
      readonly type: 'frame';
      readonly from: Life;
      readonly sentAtMs: number;
      readonly frame: string;
      readonly text: string;
    }
  | { readonly type: 'note'; readonly text: string }
);

export interface Trace extends Verdict {
  readonly plan: Plan;
  readonly events: ReadonlyArray<Observation | InternalEvent>;
  /** By life. */
  readonly names: readonly string[];
}

/** Runs a plan as `runPlan` does, and keeps every frame, dial, mark and log line too. */
export async function tracePlan(
  plan: Plan,
  { internals = true, ...options }: RunOptions & { internals?: boolean } = {},
): Promise<Trace> {
  const events: Array<Observation | InternalEvent> = [];
  let copied = 0;
  const catchUp = (observations: readonly Observation[]): void => {
    while (copied < observations.length) events.push(observations[copied++]!);
  };
  const verdict = await runPlan(plan, {
    ...options,
    prepare({ network }, { observations }) {
      const add = (event: InternalEvent): void => {
        catchUp(observations);
        events.push(event);
      };
      if (internals) network.taps.add(tracingTap(() => network.clock.nowMs, add));
    },
  });
  catchUp(verdict.history.observations);
  return traceOf(plan, verdict, events);
}

export function traceOf(
  plan: Plan,
  verdict: Verdict,
  events: Trace['events'] = verdict.history.observations,
): Trace {
  const names: string[] = [];
  for (const event of events) {
    if (event.type === 'up') names[event.life] = nameOf(event);
    else if ('life' in event) names[event.life] ??= `joiner${event.life}`;
  }
  return { ...verdict, plan, events, names };
}

function tracingTap(now: () => number, add: (event: InternalEvent) => void): Tap {
  const note = (life: Life, text: string): void => add({ type: 'note', atMs: now(), life, text });
  return {
    dialled: (by, address) => note(by.id, `dials ${address}`),
    marked: (by, mark) => note(by.id, `mark ${mark}`),
    logged: (by, level, fields, message) => note(by.id, `${level}: ${message} ${compact(fields)}`.trimEnd()),
    delivered(sender, receiver, batch, sentAtMs) {
      for (const { type, bytes: _, ...rest } of inspectBatch(batch)) {
        const text = `${type} ${compact(rest)}`.trimEnd();
        add({ type: 'frame', atMs: now(), life: receiver.id, from: sender.id, sentAtMs, frame: type, text });
      }
    },
  };
}

export function describeEvent(event: Observation | InternalEvent, names: readonly string[]): string {
  if (event.type === 'note') return event.text;
  if (event.type === 'frame') return `<- ${names[event.from]}  ${event.text}`;
  return describeObservation(event, (life) => names[life] ?? `joiner${life}`);
}

/** The faults, the first observation of each view, who came and went, and the last of a user's messages. */
export function milestones({ events }: Trace): Array<Observation | InternalEvent> {
  const views = new Set<string>();
  let hasBegun = false;
  let messagesLeft = events.filter(({ type }) => type === 'user-message').length;
  return events.filter((event) => {
    hasBegun ||= event.type === 'phase';
    if (event.type === 'view') {
      const key = `${event.view.epoch}/${event.view.root}/${event.view.members.join()}`;
      return views.size < views.add(key).size && hasBegun;
    }
    if (event.type === 'user-message') return messagesLeft-- <= SHOWN_MESSAGES;
    if (event.type === 'job') return isJobMilestone(event.seen);
    if (event.type === 'call') return hasBegun && (event.call.op === 'join' || event.call.op === 'close');
    return ['harm', 'phase', 'breakdown', 'closed', 'loss'].includes(event.type);
  });
}

export function formatEvents(events: Trace['events'], names: readonly string[]): string[] {
  return events.map((event) => {
    const who = 'life' in event ? names[event.life]! : '*';
    return `${event.atMs.toFixed(3).padStart(11)} ms  ${who.padEnd(4)} ${describeEvent(event, names)}`;
  });
}
