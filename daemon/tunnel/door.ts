// A daemon's door is a local socket at which a later ssh login finds it. It is no TCP port, so that no firewall can
// refuse in the daemon's name: a refusal there proves that the daemon is dead.
import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { readOrEmpty } from '../system-files.ts';

export interface Door {
  readonly path: string;
  /** See `thisMachine`. */
  readonly machine: string;
}

/** What a login asks for, by ALPN: to be the tunnel's carrier, or to say that the launcher has ended. */
export const PURPOSES = ['carrier', 'farewell'] as const;

/** What the launcher tells bridge.ts. */
export interface BridgeOrder {
  readonly secret: string;
  /** A `Door` as JSON. */
  readonly door: string;
  readonly purpose: (typeof PURPOSES)[number];
}

/** Versions of Node differ in how they pad a shorter name. */
const ABSTRACT_NAME_BYTES = 108;

/** Linux's name for the space of abstract sockets that this process sees. Empty elsewhere. */
function socketSpace(): string {
  try {
    const boot = readOrEmpty('/proc/sys/kernel/random/boot_id').trim();
    return boot && `${boot} ${readlinkSync('/proc/self/ns/net')}`;
  } catch {
    return '';
  }
}

/** One name can lead ssh to another machine at each login, where a refusal would prove nothing. */
export function thisMachine(): string {
  return `${hostname()} ${socketSpace()}`;
}

export function doorOf(id: string): Door {
  const path = socketSpace() ? `\0radixd-${id}`.padEnd(ABSTRACT_NAME_BYTES, '-') : `/tmp/radixd-${id}`;
  return { path, machine: thisMachine() };
}
