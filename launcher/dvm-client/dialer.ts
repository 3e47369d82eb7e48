import { hostname } from 'node:os';
import type { Contact } from '../../daemon/dvm/contact-file.ts';
import { REAL_CLOCK } from '../../daemon/runtime.ts';
import { isLoopback } from '../../daemon/transport/addresses.ts';
import { SocketDialer } from '../../daemon/transport/dialer.ts';
import { formatAddress, parseAddress } from '../../lib/address.ts';
import { DvmDialer } from '../../lib/jobs/remote/dialer.ts';
import { DVM_PATH } from '../../lib/jobs/serving/protocol.ts';

/** Dials the DVM of a contact file, on real sockets. */
export function dialerFor({ secret, home }: Pick<Contact, 'secret' | 'home'>): DvmDialer {
  const sockets = new SocketDialer(secret);
  const homeHosts = home.name === hostname() ? [] : home.addresses;
  return new DvmDialer({
    ...REAL_CLOCK,
    dial: (address, listener) => sockets.dial(address, listener, DVM_PATH),
    // The daemons on the machine where the DVM was started advertise loopback, so other machines dial its addresses.
    waysTo(member) {
      const { host, port } = parseAddress(member);
      if (!isLoopback(host) || homeHosts.length === 0) return [member];
      return homeHosts.map((each) => formatAddress(each, port));
    },
  });
}
