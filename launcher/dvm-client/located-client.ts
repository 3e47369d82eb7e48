import { DvmClient } from '../../lib/jobs/remote/client.ts';
import type { DvmDialer, Reached } from '../../lib/jobs/remote/dialer.ts';
import { DVM_PROTOCOL_VERSION } from '../../lib/jobs/serving/protocol.ts';
import { LaunchError } from '../errors.ts';
import { dialerFor } from './dialer.ts';
import { type Located, refresh, unreachable } from './locate.ts';

/** A client of the DVM in a contact file. It leaves the file's list of members up to date. */
export class LocatedClient extends DvmClient {
  readonly located: Located;

  private constructor(located: Located, dialer: DvmDialer, first: Reached) {
    super(dialer, first);
    this.located = located;
  }

  static async connect(located: Located, signal?: AbortSignal): Promise<LocatedClient> {
    const dialer = dialerFor(located.contact);
    const found = await dialer.first(located.contact.members, signal);
    if (Array.isArray(found)) throw signal?.aborted ? signal.reason : unreachable(located, found);
    const { version } = found.welcome;
    if (version !== DVM_PROTOCOL_VERSION) {
      found.link.close();
      throw new LaunchError(
        `the DVM in ${located.path} speaks version ${version} of the protocol, and this radixrun version ` +
          `${DVM_PROTOCOL_VERSION}: use the radixrun that started it, or end it with radixctl stop and start it anew`,
      );
    }
    return new LocatedClient(located, dialer, found);
  }

  override close(): void {
    if (this.isConnected) refresh(this.located, this.roster);
    super.close();
  }
}
