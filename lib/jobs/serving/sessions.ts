import type { Connection, Timer } from '../../runtime.ts';
import { DVM_LIMITS } from './limits.ts';
import { DVM_PROTOCOL_VERSION, type Welcome } from './protocol.ts';
import { DvmSession, type SessionContext, type SessionServices } from './session.ts';

interface ListServices extends Omit<SessionServices, 'ended'> {
  /** In an outage the clients are as silent as the other daemons. */
  isIsolated(): boolean;
}

/** The clients of one server. It drops those that have gone silent. */
export class SessionList {
  readonly #context: SessionContext;
  readonly #services: ListServices;
  readonly #sessions = new Set<DvmSession>();
  #silenceTimer: Timer | undefined;

  constructor(context: SessionContext, services: ListServices) {
    this.#context = context;
    this.#services = services;
  }

  get all(): ReadonlySet<DvmSession> {
    return this.#sessions;
  }

  /** Takes the connection of a client that has proved that it holds the secret. */
  accept(connection: Connection): DvmSession {
    const session: DvmSession = new DvmSession(connection, this.#context, {
      ...this.#services,
      ended: () => void this.#sessions.delete(session),
    });
    if (this.#sessions.size >= DVM_LIMITS.maxSessions) {
      this.#context.log.warn({ remote: connection.remote }, 'refused a client: there are too many');
      session.close();
      return session;
    }
    this.#sessions.add(session);
    if (!this.#silenceTimer) this.#checkSilenceLater();
    return session;
  }

  welcome(session: DvmSession, facts: Omit<Welcome, 'type' | 'version'>): void {
    session.send({ type: 'welcome', version: DVM_PROTOCOL_VERSION, ...facts });
  }

  stopChecking(): void {
    this.#silenceTimer?.cancel();
  }

  hangUp(): void {
    this.stopChecking();
    for (const session of this.#sessions) session.close();
    this.#sessions.clear();
  }

  /** Silence is counted in checks and not by the clock, so that no client is dropped for a pause of this process. */
  #checkSilenceLater(): void {
    this.#silenceTimer = this.#context.clock.after(DVM_LIMITS.checkMs, () => {
      this.#checkSilenceLater();
      if (!this.#services.isIsolated()) for (const session of this.#sessions) session.checkAlive();
    });
  }
}
