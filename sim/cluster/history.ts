import type { ClusterPlan, ClusterStep } from './plan.ts';

export interface Span {
  readonly fromMs: number;
  /** Infinity while it lasts. */
  untilMs: number;
}

export interface ServiceCall extends Span {
  readonly op: 'submit' | 'sync' | 'request';
  /** A submit's command, or a request's payload. */
  readonly id: string;
  /** The replica that a request asks. */
  readonly to?: string;
  /** The commands that the state held, in order: just after a submit's own, or when a sync resolved. */
  saw?: readonly string[];
  answer?: unknown;
  errorCode?: string;
}

/** One run of a replica's process. */
export interface ReplicaLife extends Span {
  readonly name: string;
  /** When `joinCluster` resolved. */
  joinedAtMs: number;
  /** When it was told to leave. */
  leftAtMs: number;
  /** Why it ended by itself. */
  error?: string;
  readonly stays: (Span & { readonly overlayId: string })[];
  /** Each lasts until its signal fires or its work ends. */
  readonly terms: (Span & { readonly token: number })[];
  readonly pauses: Span[];
  readonly calls: ServiceCall[];
  /** When it said that commands may have been lost. */
  readonly lossWarnings: number[];
  /** The names of the members and the state, once all had time to recover. */
  last?: { readonly members: readonly string[]; readonly state: readonly string[] | undefined };
}

export interface ClusterHistory {
  readonly plan: ClusterPlan;
  readonly lives: ReplicaLife[];
  readonly faults: (Span & { readonly kind: ClusterStep['kind']; readonly names: readonly string[] })[];
  /** What the replicas logged, for people. */
  readonly lines: { readonly atMs: number; readonly name: string; readonly text: string }[];
}

/** The history as lines of text, in the order of time. */
export function tellHistory({ plan, lives, faults, lines }: ClusterHistory): string[] {
  const told = [...lines];
  const tell = (name: string, atMs: number, text: string): unknown =>
    atMs < Infinity && told.push({ atMs, name, text });
  const tellSpan = (name: string, { fromMs, untilMs }: Span, begins: string, ends: string): void => {
    tell(name, fromMs, begins);
    tell(name, untilMs, ends);
  };
  for (const fault of faults)
    tellSpan(
      '*',
      fault,
      `${fault.kind} ${fault.names.join(', ')}`,
      `end of ${fault.kind} ${fault.names.join(', ')}`,
    );
  for (const life of lives) {
    const { name } = life;
    tellSpan(name, life, 'starts', life.error ?? 'ends');
    for (const stay of life.stays) tellSpan(name, stay, `is a member of ${stay.overlayId}`, 'is out');
    for (const term of life.terms) tellSpan(name, term, `leads with token ${term.token}`, 'stops leading');
    for (const call of life.calls) {
      const outcome = call.errorCode ?? (call.saw ? `sees ${call.saw.length} commands` : 'is answered');
      tellSpan(name, call, `calls ${call.op} ${call.id}`, `${call.op} ${call.id} ${outcome}`);
    }
  }
  const { steps: _, ...settings } = plan;
  const story = told
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ atMs, name, text }) => `${atMs.toFixed(3).padStart(11)} ms  ${name}  ${text}`);
  return [JSON.stringify(settings), ...story];
}
