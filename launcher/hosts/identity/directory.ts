import type { AgentOptions } from '../../agents/agent.ts';
import { LaunchError } from '../../errors.ts';
import type { HostEntry } from '../names.ts';
import { isThisMachine, ownSpellings } from '../this-machine.ts';
import { IDENTITY_LIMITS } from './limits.ts';
import { HERE, type Location, locationOf, loginKey, writtenRoute } from './location.ts';
import type { HostLookup } from './lookup.ts';
import { shortName, spellingOf } from './spelling.ts';

/**
 * The hosts that a job has heard of, each under the name by which it was first mentioned. It finds a host by any of
 * its names. A name's location is asked for only when the spelling alone does not decide.
 */
export class HostDirectory {
  /** The entries whose location was needed, by `loginKey`. */
  readonly asked = new Map<string, HostEntry>();
  readonly #locations: ReadonlyMap<string, Location>;
  readonly #own = ownSpellings();
  readonly #declared = new Set<HostEntry>();
  readonly #byName = new Map<string, HostEntry>();
  readonly #bySpelling = new Map<string, HostEntry>();
  readonly #byPlace = new Map<string, HostEntry[]>();
  readonly #byShortName = new Map<string, HostEntry[]>();
  /** The hosts that are in neither of the last two maps yet. */
  #unlocated: HostEntry[] = [];
  /** The names are labels that say nothing about machines, as those of `--local-hosts` are. */
  hasLabels = false;

  /** `locations` holds what has been looked up, by `loginKey`. */
  constructor(locations: ReadonlyMap<string, Location> = new Map()) {
    this.#locations = locations;
  }

  /** Adds a host of its own, even if another is on the same machine: a scheduler or a DVM says what its hosts are. */
  add(host: HostEntry): void {
    if (this.#byName.has(host.name)) return;
    this.#declared.add(host);
    this.#insert(host);
  }

  /** The name of the entry's host, which is added if it is new. Two users' logins to one machine stay two hosts. */
  adopt(entry: HostEntry): string {
    const sameUser = (host: HostEntry): boolean => this.#locate(host).user === this.#locate(entry).user;
    const known = this.#spelled(entry) ?? this.#atPlaceOf(entry).find(sameUser);
    if (known) return known.name;
    this.#insert(entry);
    return entry.name;
  }

  /** The names of the known hosts that the entry can mean, the likeliest first. */
  namesOf(entry: HostEntry): string[] {
    const spelled = this.#spelled(entry);
    if (spelled && this.#declared.has(spelled)) return [spelled.name];
    const placed = spelled ? [...new Set([spelled, ...this.#atPlaceOf(spelled)])] : this.#atPlaceOf(entry);
    return (placed.length > 0 ? placed : this.#abbreviated(entry)).map(({ name }) => name);
  }

  /** Judged without a lookup. No ssh is involved in a start on this machine, so its configuration has no say. */
  isPlainlyHere(entry: HostEntry): boolean {
    return isThisMachine(entry, this.#own);
  }

  /** Whether the entry is this machine, and asks for no login to it. */
  isHere(entry: HostEntry): boolean {
    const { places, user } = this.#locate(entry);
    return places.includes(HERE) && user === undefined;
  }

  #insert(host: HostEntry): void {
    const spelling = spellingOf(host.name);
    this.#byName.set(host.name, host);
    if (!this.#bySpelling.has(spelling)) this.#bySpelling.set(spelling, host);
    this.#unlocated.push(host);
  }

  #spelled({ name }: HostEntry): HostEntry | undefined {
    return this.#byName.get(name) ?? this.#bySpelling.get(spellingOf(name));
  }

  #atPlaceOf(entry: HostEntry): HostEntry[] {
    if (this.hasLabels) return [];
    for (const host of this.#unlocated) {
      for (const place of this.#locate(host).places) append(this.#byPlace, place, host);
      append(this.#byShortName, shortName(spellingOf(host.name)), host);
    }
    this.#unlocated = [];
    return [...new Set(this.#locate(entry).places.flatMap((place) => this.#byPlace.get(place) ?? []))];
  }

  /** `n1` means `n1.example.org`, and the reverse, if no other host fits and they are not known to differ. */
  #abbreviated(entry: HostEntry): HostEntry[] {
    const spelling = spellingOf(entry.name);
    const short = shortName(spelling);
    const [host, ...others] = this.#byShortName.get(short) ?? [];
    if (!host || others.length > 0 || ![spelling, spellingOf(host.name)].includes(short)) return [];
    return [entry, host].every((each) => this.#locate(each).places.length > 0) ? [] : [host];
  }

  #locate(entry: HostEntry): Location {
    if (this.isPlainlyHere(entry)) return { places: [HERE], user: undefined };
    const key = loginKey(entry);
    if (!this.hasLabels && this.asked.size <= IDENTITY_LIMITS.maxLookedUpHosts) this.asked.set(key, entry);
    return this.#locations.get(key) ?? locationOf(writtenRoute(entry, this.#own), this.#own);
  }
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  (lists.get(key) ?? lists.set(key, []).get(key))?.push(item);
}

/**
 * Lets `read`, which cannot wait, use name servers and ssh's configuration. It is called with a directory that notes
 * the names that it asks about. Those are looked up, and it is called again, until it asks about no new one.
 */
export async function withHostsLookedUp<T>(
  options: AgentOptions,
  read: (directory: HostDirectory) => T,
  signal?: AbortSignal,
): Promise<T> {
  let lookup: HostLookup | undefined;
  let locations: ReadonlyMap<string, Location> = new Map();
  for (;;) {
    const directory = new HostDirectory(locations);
    const { asked } = directory;
    const isFinal = (): boolean =>
      asked.size > IDENTITY_LIMITS.maxLookedUpHosts || [...asked.keys()].every((key) => locations.has(key));
    try {
      const result = read(directory);
      if (isFinal()) return result;
    } catch (error) {
      if (!(error instanceof LaunchError) || isFinal()) throw error;
    }
    lookup ??= new (await import('./lookup.ts')).HostLookup(options);
    locations = await lookup.locate([...asked.values()], signal);
    signal?.throwIfAborted();
  }
}
