import type { Core } from '../core.ts';
import { OverlayError } from '../../errors.ts';
import { LIMITS } from '../limits.ts';
import { abortedError, type Deferred, deferred, watchSignal } from '../../promises.ts';
import { borrowPayload } from '../wire/payload.ts';
import { absenceOf } from './streams.ts';

/** Users' names cannot start with NUL. */
export const QUESTIONS_TOPIC = '\0questions';

/** `value` asks for a key's encoded value, and `absentees` asks the root who has not entered a fence. */
type Subject = 'value' | 'absentees';

type Note =
  | { readonly type: 'ask'; readonly id: number; readonly subject: Subject; readonly name: string }
  | { readonly type: 'answer'; readonly id: number; readonly answer: unknown }
  | { readonly type: 'withdraw'; readonly id: number; readonly name: string };

interface Question {
  readonly rank: number;
  readonly note: Note;
  readonly settlement: Deferred<unknown>;
}

/** Questions from one daemon to another, over reliable send. They carry the direct modex. */
export class Questions {
  readonly #core: Core;
  readonly #values = new Map<string, Uint8Array>();
  readonly #asked = new Map<number, Question>();
  /** Questions for keys that are not there yet: by key, and then by the asker's rank and id. */
  readonly #awaited = new Map<string, Map<string, { readonly rank: number; readonly id: number }>>();
  #lastId = 0;

  constructor(core: Core) {
    this.#core = core;
    core.inbox.subscribe(QUESTIONS_TOPIC, (note, { from, incarnation }) => {
      if (core.roster.member(from)?.incarnation === incarnation) this.#receive(from, note as Note);
    });
  }

  put(key: string, value: Uint8Array): void {
    this.#values.set(key, value);
    for (const { rank, id } of this.#awaited.get(key)?.values() ?? [])
      this.#send(rank, { type: 'answer', id, answer: value });
    this.#awaited.delete(key);
  }

  delete(key: string): boolean {
    return this.#values.delete(key);
  }

  ask(rank: number, subject: Subject, name: string, signal?: AbortSignal): Promise<unknown> {
    const { roster } = this.#core;
    if (!roster.member(rank)) throw absenceOf(roster, rank);
    if (this.#asked.size >= LIMITS.maxOpenGets) {
      throw new OverlayError('OVERLOADED', `${LIMITS.maxOpenGets} calls of get are waiting already`);
    }
    const id = ++this.#lastId;
    const question: Question = { rank, note: { type: 'ask', id, subject, name }, settlement: deferred() };
    this.#asked.set(id, question);
    this.#send(rank, question.note);
    watchSignal(question.settlement.promise, signal, (fired) => {
      if (this.#asked.delete(id)) this.#send(rank, { type: 'withdraw', id, name });
      question.settlement.reject(
        abortedError(`the get of ${JSON.stringify(name)} from daemon ${rank}`, fired),
      );
    });
    return question.settlement.promise;
  }

  /** A question or an answer was lost, to or from this rank. */
  repeat(rank: number): void {
    for (const question of this.#asked.values()) if (question.rank === rank) this.#send(rank, question.note);
  }

  /** Ends the business with all who are no longer members. */
  membersRemoved(): void {
    const { roster } = this.#core;
    for (const [id, { rank, settlement }] of this.#asked) {
      if (!roster.member(rank) && this.#asked.delete(id)) settlement.reject(absenceOf(roster, rank));
    }
    for (const [key, askers] of this.#awaited) {
      for (const [label, { rank }] of askers) if (!roster.member(rank)) this.#stopAwaiting(key, label);
    }
  }

  fail(error: OverlayError): void {
    for (const { settlement } of this.#asked.values()) settlement.reject(error);
    this.#asked.clear();
  }

  #stopAwaiting(key: string, label: string): void {
    const askers = this.#awaited.get(key);
    askers?.delete(label);
    if (askers?.size === 0) this.#awaited.delete(key);
  }

  #send(rank: number, note: Note): void {
    // It can fail only with the other daemon, and `membersRemoved` tells of that.
    this.#core.streams.send(rank, QUESTIONS_TOPIC, borrowPayload(note, Infinity), false).catch(() => {});
  }

  #receive(from: number, note: Note): void {
    const { id } = note;
    if (note.type === 'answer') {
      this.#asked.get(id)?.settlement.resolve(note.answer);
      this.#asked.delete(id);
    } else if (note.type === 'withdraw') this.#stopAwaiting(note.name, `${from} ${id}`);
    else if (note.subject === 'absentees') {
      this.#send(from, {
        type: 'answer',
        id,
        answer: this.#core.root?.sequencer.rounds.absentees(note.name, from) ?? null,
      });
    } else if (this.#values.has(note.name))
      this.#send(from, { type: 'answer', id, answer: this.#values.get(note.name) });
    else
      this.#awaited.set(
        note.name,
        (this.#awaited.get(note.name) ?? new Map()).set(`${from} ${id}`, { rank: from, id }),
      );
  }
}
