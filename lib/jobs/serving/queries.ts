import { text, whole } from '../../overlay/wire/fields.ts';
import type { Timer } from '../../runtime.ts';
import * as v from '../../valibot.ts';
import { conforms, type Schema } from '../../validation.ts';
import type { ServingContext } from './context.ts';
import { vitalsSchema } from './from-dvm.ts';
import { DVM_LIMITS } from './limits.ts';
import type { Vitals } from './protocol.ts';

const TOPIC = 'radixrun.dvm.census';

/** What a daemon can be asked for. */
interface Facts {
  vitals: Vitals;
  log: readonly string[];
}

const FACTS: { readonly [What in keyof Facts]: Schema<Facts[What]> } = {
  vitals: vitalsSchema(),
  log: v.array(text),
};

const query = v.object({ id: whole, ask: v.picklist(['vitals', 'log']) });
const reply = v.object({ id: whole, answer: v.unknown() });

type QueryContext = Pick<ServingContext, 'overlay' | 'machine' | 'clock' | 'log'>;

/** Asks other daemons for what only they know, their vitals and their logs, and answers them in turn. */
export class DaemonQueries {
  readonly #context: QueryContext;
  /** For each query that is open, by its id, what takes the answers. */
  readonly #open = new Map<number, (from: number, answer: unknown) => void>();
  #nextId = 0;

  constructor(context: QueryContext) {
    this.#context = context;
    context.overlay.subscribe(TOPIC, (message, { daemon }) => this.#received(message, daemon));
  }

  /** Gives the answers by daemon. A daemon that is dead, or gives no valid answer in time, is left out. */
  ask<What extends keyof Facts>(ask: What, daemons: readonly number[]): Promise<Map<number, Facts[What]>> {
    const { overlay, clock } = this.#context;
    const id = this.#nextId++;
    const answers = new Map<number, Facts[What]>();
    const awaiting = new Set(daemons);
    return new Promise((resolve) => {
      const finish = (): void => {
        deadline.cancel();
        this.#open.delete(id);
        resolve(answers);
      };
      const deadline: Timer = clock.after(awaiting.size === 0 ? 0 : DVM_LIMITS.askMs, finish);
      const done = (daemon: number): void => {
        if (awaiting.delete(daemon) && awaiting.size === 0) finish();
      };
      this.#open.set(id, (from, answer) => {
        if (conforms<Schema>(FACTS[ask], answer)) answers.set(from, answer as Facts[What]);
        done(from);
      });
      for (const daemon of daemons) overlay.send(daemon, TOPIC, { id, ask }).catch(() => done(daemon));
    });
  }

  #received(message: unknown, from: number): void {
    const { overlay, machine, log } = this.#context;
    if (conforms(reply, message)) return this.#open.get(message.id)?.(from, message.answer);
    if (!conforms(query, message)) return log.warn({ from }, 'ignored a malformed query');
    const answer = message.ask === 'log' ? machine.logLines() : { ...machine.usage(), ...overlay.stats() };
    // A failed send needs no handling: the daemon that asked has died, or will give up at its deadline.
    overlay.send(from, TOPIC, { id: message.id, answer }).catch(() => {});
  }
}
