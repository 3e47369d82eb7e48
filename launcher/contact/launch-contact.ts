import { constants, hostname } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Contact } from '../../daemon/dvm/contact-file.ts';
import { register, unlist } from '../../daemon/dvm/registry.ts';
import { storeResult } from '../../daemon/dvm/result-file.ts';
import { newSecret } from '../../daemon/random.ts';
import { REAL_CLOCK, SILENT_LOG } from '../../daemon/runtime.ts';
import { parseEndpoint } from '../../daemon/transport/endpoint.ts';
import { Listener } from '../../daemon/transport/listener.ts';
import { formatAddress } from '../../lib/address.ts';
import { messageOf } from '../../lib/errors.ts';
import type { JobResult } from '../../lib/jobs/events.ts';
import { type LaunchContext, LaunchServer } from '../../lib/jobs/serving/launch-server.ts';
import { DVM_PATH } from '../../lib/jobs/serving/protocol.ts';
import { launcherHosts } from '../daemons/interfaces.ts';
import { checkVacant, occupy } from '../dvm-client/vacancy.ts';
import type { LaunchOptions } from '../options/launch-options.ts';

export interface ContactPlan extends Pick<LaunchContext, 'overlay' | 'jobs' | 'cancel'> {
  readonly path: string;
  readonly options: LaunchOptions;
  warn(message: string): void;
}

/** The port and the contact file through which radixctl reaches a job whose launcher stays. */
export class LaunchContact {
  readonly server: LaunchServer;
  readonly #plan: ContactPlan;
  readonly #listener: Listener;
  readonly #contact: Contact;
  #command: string | undefined;

  private constructor(plan: ContactPlan, listener: Listener, contact: Contact) {
    const signals: Partial<Record<string, number>> = constants.signals;
    this.#plan = plan;
    this.#listener = listener;
    this.#contact = contact;
    this.server = new LaunchServer({
      ...plan,
      clock: { ...REAL_CLOCK, wallTimeMs: Date.now },
      log: SILENT_LOG,
      launcher: { host: hostname(), pid: process.pid, address: contact.members[0] ?? '' },
      signalNumber: (name) => signals[name],
    });
    listener.serve(DVM_PATH, (connection) => this.server.accept(connection));
  }

  /** It listens beyond this machine, since a batch job's user is mostly on another. */
  static async open(plan: ContactPlan): Promise<LaunchContact> {
    const { path, options } = plan;
    await checkVacant(path);
    const isLocal = options.localHosts !== undefined;
    const home = { name: hostname(), addresses: isLocal ? [] : launcherHosts(options) };
    const secret = newSecret();
    const listener = new Listener(secret, SILENT_LOG);
    const { port } = await listener.listen(
      parseEndpoint(`${isLocal ? '127.0.0.1' : '*'}:${options.ports ?? 0}`),
    );
    const members = [formatAddress('127.0.0.1', port)];
    return new LaunchContact(plan, listener, { secret, members, home, reach: null, job: 'attached' });
  }

  /** Call it as the job is submitted, so that whoever finds the file finds the job. Throws a LaunchError. */
  publish(command: string): void {
    const { path } = this.#plan;
    occupy(path, this.#contact);
    this.#command = command;
    this.#tryToList(() => register(path, 'job'));
  }

  async end(result: JobResult): Promise<void> {
    const { path } = this.#plan;
    const command = this.#command;
    this.server.end(result);
    if (command !== undefined) {
      storeResult(path, this.#contact.secret, { result, command, backlog: this.server.backlog });
      this.#tryToList(() => unlist(path));
    }
    // Those who wait are answered before their connections close.
    await nextTurn();
  }

  close(): void {
    this.#listener.close();
    this.server.close();
  }

  #tryToList(change: () => void): void {
    try {
      change();
    } catch (error) {
      this.#plan.warn(`the job could not be listed (${messageOf(error)}), so radixctl needs --dvm`);
    }
  }
}
