// Where a host's name leads. Two names are one machine only if both are known to lead to the same place.
import type { HostEntry } from '../names.ts';
import { otherUser } from '../this-machine.ts';
import { isAddress, spellingOf } from './spelling.ts';

/** The place of the launcher's own machine. No name or address is written so. */
export const HERE = '(here)';

export interface Location {
  /** Its addresses, each with the port and the jump host if it has those. Empty if nothing is known. */
  readonly places: readonly string[];
  /** Who logs in there, unless it is the user who runs this process. */
  readonly user: string | undefined;
}

/** How a host is reached, as far as that is known. */
export interface Route {
  readonly addresses: readonly string[];
  /** Undefined for the usual one, unless the user has named that. */
  readonly port: number | undefined;
  readonly user: string | undefined;
}

/** `own` holds this machine's names and addresses. */
export function locationOf({ addresses, port, user }: Route, own: ReadonlySet<string>): Location {
  const places = [...new Set(addresses.map((address) => (own.has(address) ? HERE : address)))];
  // A name with several addresses of one family may stand for several machines, as a cluster's `login` does.
  const families = new Set(places.map((place) => place.includes(':')));
  const isOneMachine = places.length === families.size;
  return {
    places: isOneMachine ? places.map((place) => (port === undefined ? place : `${place} ${port}`)) : [],
    user: otherUser(user),
  };
}

/** What an entry says by itself. */
export function writtenRoute({ name, user, port }: HostEntry, own: ReadonlySet<string>): Route {
  const spelling = spellingOf(name);
  return { addresses: isAddress(spelling) || own.has(spelling) ? [spelling] : [], port, user };
}

/** Entries with the same key have the same location. */
export function loginKey({ name, user, port }: HostEntry): string {
  return `${user ?? ''}@${spellingOf(name)} ${port ?? ''}`;
}
