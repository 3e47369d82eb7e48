import { readdirSync } from 'node:fs';
import type { Daemon } from '../daemon.ts';
import { DVM_LIMITS } from './limits.ts';
import type { Vitals } from './protocol.ts';

const TOPIC = 'radixrun.dvm.census';

interface Facts {
  vitals: Vitals;
  log: readonly string[];
}

type Mail = { readonly id: number } & ({ readonly ask: keyof Facts } | { readonly answer: unknown });

/** Asks the daemons what only each of them knows, and answers the others. */
export class Census {
  readonly #daemon: Daemon;
  readonly #open = new Map<number, (from: number, answer: unknown) => void>();
  #nextId = 0;

  constructor(daemon: Daemon, logLines: () => readonly string[]) {
    this.#daemon = daemon;
    daemon.subscribe<Mail>(TOPIC, (mail, { from }) => {
      if ('answer' in mail) return this.#open.get(mail.id)?.(from, mail.answer);
      const answer = mail.ask === 'log' ? logLines() : vitalsOf(daemon);
      // The asker has died, or gives up by itself.
      daemon.send(from, TOPIC, { id: mail.id, answer }).catch(() => {});
    });
  }

  /** By daemon. Those that do not answer in time are left out. */
  ask<What extends keyof Facts>(ask: What, daemons: readonly number[]): Promise<Map<number, Facts[What]>> {
    const id = this.#nextId++;
    const answers = new Map<number, Facts[What]>();
    const awaiting = new Set(daemons);
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#open.delete(id);
        resolve(answers);
      };
      const timer = setTimeout(finish, awaiting.size === 0 ? 0 : DVM_LIMITS.askMs);
      const done = (daemon: number): void => {
        if (awaiting.delete(daemon) && awaiting.size === 0) finish();
      };
      this.#open.set(id, (from, answer) => {
        answers.set(from, answer as Facts[What]);
        done(from);
      });
      for (const daemon of daemons) this.#daemon.send(daemon, TOPIC, { id, ask }).catch(() => done(daemon));
    });
  }
}

function vitalsOf(daemon: Daemon): Vitals {
  const { rss, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  return {
    residentBytes: rss,
    heapBytes: heapUsed,
    openFiles: countOpenFiles(),
    cpuSeconds: (user + system) / 1e6,
    uptimeSeconds: Math.round(process.uptime()),
    ...daemon.stats(),
  };
}

function countOpenFiles(): number | null {
  try {
    // The listing itself holds one.
    return readdirSync('/dev/fd').length - 1;
  } catch {
    return null;
  }
}
