// Finds out where hosts' names lead, from the name server and from ssh's configuration. No host is contacted.
import { execFile } from 'node:child_process';
import { lookup } from 'node:dns/promises';
import { promisify } from 'node:util';
import { abortable } from '../../../lib/promises.ts';
import type { AgentOptions } from '../../agents/agent.ts';
import { SshProgram } from '../../agents/ssh/program.ts';
import type { HostEntry } from '../names.ts';
import { findInstalled } from '../search-path.ts';
import { ownSpellings } from '../this-machine.ts';
import { IDENTITY_LIMITS } from './limits.ts';
import { HERE, type Location, locationOf, loginKey, writtenRoute } from './location.ts';
import { isAddress, spellingOf } from './spelling.ts';

/** What `ssh -G` prints, by keyword. It is empty if ssh gave no answer. */
type SshSettings = ReadonlyMap<string, string>;

const SSH_PORT = 22;

/** Node asks the name server on two threads. More questions would queue there, where none can be taken back. */
const AT_ONCE = 2;

export class HostLookup {
  readonly #ssh: SshProgram | undefined;
  readonly #knowsNames: boolean;
  readonly #own = ownSpellings();
  readonly #entries = new Map<string, HostEntry>();
  readonly #addresses = new Map<string, string[]>();
  readonly #settings = new Map<string, SshSettings>();

  constructor(options: AgentOptions) {
    // A scheduler's nodes may have no ssh.
    const hasSsh = options.sshAgent !== undefined || findInstalled('ssh') !== undefined;
    this.#ssh = hasSsh ? usableSsh(options) : undefined;
    // To a stand-in for ssh a name may mean anything, such as a container.
    this.#knowsNames = !hasSsh || this.#ssh !== undefined;
  }

  /** The locations of these entries and of those of earlier calls, by `loginKey`. */
  async locate(entries: readonly HostEntry[], signal?: AbortSignal): Promise<Map<string, Location>> {
    for (const entry of entries) this.#entries.set(loginKey(entry), entry);
    if (this.#knowsNames) {
      await this.#resolve(
        entries.map(({ name }) => name),
        signal,
      );
      await this.#askSsh(this.#doubtful(), signal);
      const direct = [...this.#settings.values()].filter((settings) => !isProxied(settings));
      await this.#resolve(
        direct.flatMap((settings) => settings.get('hostname') ?? []),
        signal,
      );
    }
    return this.#locations();
  }

  #locations(): Map<string, Location> {
    return new Map(Array.from(this.#entries, ([key, entry]) => [key, this.#locationOf(entry)]));
  }

  #locationOf(entry: HostEntry): Location {
    const settings = this.#settings.get(loginKey(entry));
    if (!settings) {
      const route = writtenRoute(entry, this.#own);
      return locationOf({ ...route, addresses: this.#addressesOf(entry.name) }, this.#own);
    }
    const [name, jump, user] = ['hostname', 'proxyjump', 'user'].map((key) => settings.get(key));
    const configured = Number(settings.get('port'));
    const port = entry.port ?? (configured === SSH_PORT ? undefined : configured);
    if (name === undefined || settings.has('proxycommand'))
      return locationOf({ addresses: [], port, user }, this.#own);
    // Behind a jump host, a name means what that host makes of it.
    const addresses = jump === undefined ? this.#addressesOf(name) : [`${spellingOf(name)} behind ${jump}`];
    return locationOf({ addresses, port, user }, this.#own);
  }

  #addressesOf(name: string): readonly string[] {
    return this.#addresses.get(spellingOf(name)) ?? writtenRoute({ name }, this.#own).addresses;
  }

  /**
   * Asking ssh takes a process for each name. So it is asked only about a name that may be an alias, since the name
   * server does not know it, and about one that would be merged with another, since ssh may lead the two apart.
   */
  #doubtful(): HostEntry[] {
    const locations = this.#locations();
    const counts = new Map([[HERE, 1]]);
    for (const { places } of locations.values())
      for (const place of places) counts.set(place, (counts.get(place) ?? 0) + 1);
    const placesOf = (entry: HostEntry): readonly string[] => locations.get(loginKey(entry))?.places ?? [];
    const unasked = [...this.#entries.values()].filter((entry) => !this.#settings.has(loginKey(entry)));
    const alike = unasked.filter((entry) => placesOf(entry).some((place) => counts.get(place) !== 1));
    const unknown = unasked.filter((entry) => placesOf(entry).length === 0);
    return unknown.length > IDENTITY_LIMITS.maxAliases ? alike : [...alike, ...unknown];
  }

  async #resolve(names: readonly string[], signal: AbortSignal | undefined): Promise<void> {
    const isNew = (name: string): boolean =>
      !isAddress(name) && !this.#own.has(name) && !this.#addresses.has(name);
    const wanted = [...new Set(names.map(spellingOf))].filter(isNew);
    for (const name of wanted) this.#addresses.set(name, []);
    await forEachInTime(wanted, IDENTITY_LIMITS.nameServerMs, signal, async (name, late) => {
      const found = await abortable(lookup(name, { all: true }), late, 'the lookup');
      this.#addresses.set(
        name,
        found.map(({ address }) => spellingOf(address)),
      );
    });
  }

  async #askSsh(entries: readonly HostEntry[], signal: AbortSignal | undefined): Promise<void> {
    const ssh = this.#ssh;
    if (!ssh) return;
    for (const entry of entries) this.#settings.set(loginKey(entry), new Map());
    await forEachInTime(entries, IDENTITY_LIMITS.sshSettingsMs, signal, async (entry, late) => {
      const [file = '', ...args] = ssh.showSettings(entry);
      const asking = promisify(execFile)(file, args, { signal: late });
      asking.child.stdin?.end();
      const pairs = [...(await asking).stdout.matchAll(/^(\S+) (.*)$/gm)];
      this.#settings.set(loginKey(entry), new Map(pairs.map(([, key = '', value = '']) => [key, value])));
    });
  }
}

function isProxied(settings: SshSettings): boolean {
  return settings.has('proxyjump') || settings.has('proxycommand');
}

/** A bad option is reported later, if a daemon is to be started with it. */
function usableSsh(options: AgentOptions): SshProgram | undefined {
  try {
    const ssh = new SshProgram(options);
    return ssh.isOpenSsh ? ssh : undefined;
  } catch {
    return undefined;
  }
}

/** An item that fails, or whose turn does not come in time, stays without an answer. */
async function forEachInTime<T>(
  items: readonly T[],
  limitMs: number,
  signal: AbortSignal | undefined,
  ask: (item: T, late: AbortSignal) => Promise<void>,
): Promise<void> {
  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), limitMs);
  const late = signal ? AbortSignal.any([signal, timeUp.signal]) : timeUp.signal;
  const queue = items.values();
  const work = async (): Promise<void> => {
    for (const item of queue) if (!late.aborted) await ask(item, late).catch(() => {});
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  clearTimeout(timer);
}
