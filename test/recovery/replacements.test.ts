// How the launcher picks hosts, with a scripted cluster and a fake clock.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import type { Cluster } from '../../launcher/daemons/cluster.ts';
import type { Host } from '../../launcher/hosts/pool.ts';
import type { RecoveryOptions } from '../../launcher/options/launch-options.ts';
import { readRequest } from '../../launcher/plan/request.ts';
import { LiveHostList } from '../../launcher/recovery/hosts/live-host-list.ts';
import { HostPreference } from '../../launcher/recovery/hosts/preference.ts';
import { ReplacementFinder } from '../../launcher/recovery/hosts/replacement-finder.ts';
import { loadSelector } from '../../launcher/recovery/hosts/selector.ts';
import { RECOVERY_LIMITS } from '../../launcher/recovery/limits.ts';
import { scratchDir } from '../support/files.ts';

type Described = Partial<Host> & { name: string; ssh?: 'refuses' | 'hangs'; load?: number; free?: number };

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

async function searchAmong(described: Described[], options: RecoveryOptions = {}) {
  const hosts = described.map((host) => ({ slots: 1, local: false, ...host }));
  const tried: string[] = [];
  const warnings: string[] = [];
  let offered: string[] = [];
  const cluster = {
    up: ([host]: Described[]) => {
      tried.push(host!.name);
      if (host!.ssh === 'hangs') return [new Promise(() => {})];
      return [
        Promise.resolve(
          host!.ssh
            ? { state: 'failed', kind: 'unreachable', message: 'refused' }
            : { state: 'up', daemon: 1 },
        ),
      ];
    },
    describe: async ({ load = 0, free = 0 }: Described) => ({ cores: 2, load, freeMemoryBytes: free }),
  } as unknown as Cluster;
  const preference = new HostPreference(options, await loadSelector(options.hostSelect ?? 'ordered'), hosts);
  const replacements = new ReplacementFinder({
    cluster,
    preference,
    noun: 'rank',
    listed: () => hosts,
    measure: async ({ name, slots = 1 }, daemon) => ({ name, daemon, slots }),
    offer: (list) => (offered = list.map(({ name }) => name)),
    warn: (message) => warnings.push(message),
  });
  onTestFinished(() => replacements.close());
  const want = async (slots: number, { waitMs = 0, full = [] as string[] } = {}) => {
    offered = [];
    replacements.want({
      slots,
      memoryBytes: 0,
      used: full.map((host) => ({ host, slots: 1, memoryBytes: 0 })),
    });
    await vi.advanceTimersByTimeAsync(waitMs);
    replacements.want({ slots: 0, memoryBytes: 0, used: [] });
    return offered;
  };
  return { hosts, replacements, preference, tried, warnings, want };
}

const named = (...names: string[]) => names.map((name) => ({ name }));

test('only as many hosts as are needed are contacted, and full ones are passed over', async () => {
  const { want, tried } = await searchAmong(named('a', 'b', 'c', 'd'));
  expect(await want(2, { full: ['a'] })).toEqual(['b', 'c']);
  expect(tried).toEqual(['b', 'c']);
});

test('an idle host comes before the free slots of a busy one', async () => {
  const { want } = await searchAmong([{ name: 'a', slots: 8 }, { name: 'spare' }]);
  expect(await want(2, { full: ['a'] })).toEqual(['spare', 'a']);
});

test('a host whose daemon is gone comes first, and one that is silent is not tried', async () => {
  const { want, replacements, tried } = await searchAmong(named('a', 'b', 'c'));
  replacements.failed('a', 'silent');
  replacements.failed('c', 'gone');
  expect(await want(2)).toEqual(['c', 'b']);
  expect(tried).not.toContain('a');
});

test('a host that refuses is marked bad for a while, and its words are shown', async () => {
  const { want, hosts, warnings } = await searchAmong([{ name: 'a', ssh: 'refuses' }, { name: 'b' }]);
  expect(await want(1)).toEqual(['b']);
  expect(warnings).toEqual(['refused']);
  hosts[0]!.ssh = undefined;
  expect(await want(1)).toEqual(['b']);
  await vi.advanceTimersByTimeAsync(RECOVERY_LIMITS.badHostMs);
  expect(await want(1)).toEqual(['a']);
});

test('bad marks clear when no other host is left', async () => {
  const { want, replacements } = await searchAmong(named('a'));
  replacements.failed('a', 'silent');
  expect(await want(1, { waitMs: 2 * RECOVERY_LIMITS.searchMs })).toEqual(['a']);
});

test('a host whose ssh hangs does not hold the search up', async () => {
  const { want } = await searchAmong([{ name: 'a', ssh: 'hangs' }, { name: 'b' }]);
  expect(await want(1, { waitMs: 2 * RECOVERY_LIMITS.slowStartMs })).toEqual(['b']);
});

test('cycle goes round, and random reaches every host', async () => {
  const picks = async (hostSelect: string, count: number) => {
    const { want } = await searchAmong(named('a', 'b', 'c'), { hostSelect });
    let names = '';
    while (names.length < count) names += (await want(1)).join();
    return names;
  };
  expect(await picks('cycle', 5)).toBe('abcab');
  expect(new Set(await picks('random', 100))).toEqual(new Set('abc'));
});

test('ranked goes by load and then by free memory, within the cut-offs', async () => {
  const hosts = [
    { name: 'busy', load: 4, free: 9 },
    { name: 'half', load: 1, free: 9 },
    { name: 'full', free: 1 },
    { name: 'idle', free: 5 },
    { name: 'roomy', free: 9 },
  ];
  const { want } = await searchAmong(hosts, { hostSelect: 'ranked', maxLoad: 1, minFreeMemoryBytes: 2 });
  expect(await want(5)).toEqual(['roomy', 'idle', 'half']);
});

test('the next group is used when one has no good host left, and is then kept to', async () => {
  const hosts = ['a', 'b', 'c', 'd'].map((name, index) => ({ name, group: index % 2 ? 'west' : 'east' }));
  const { want, replacements } = await searchAmong(hosts, { groupSelect: 'west' });
  expect(await want(2)).toEqual(['b', 'd']);
  replacements.failed('b', 'silent');
  expect(await want(1, { full: ['d'] })).toEqual(['a']);
  expect(await want(1, { full: ['a'] })).toEqual(['c']);
  await expect(searchAmong(hosts, { groupSelect: 'wets' })).rejects.toThrow('did you mean');
});

test('preemptible hosts come first until their tries are used up', async () => {
  const { want, preference, hosts } = await searchAmong(
    [{ name: 'a' }, { name: 'spot', preemptible: true }],
    { preemptibleTries: 1 },
  );
  expect(await want(1)).toEqual(['spot']);
  preference.lost(hosts[1]!);
  expect(await want(2)).toEqual(['a']);
});

test("a selector's mistake is told, and picks nothing", async () => {
  const { want, warnings } = await searchAmong(named('a'), { hostSelect: () => [{ name: 'z' }] as never });
  expect(await want(1)).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining('must return an array of the hosts')]);
});

test('a half-written hostfile keeps the last good list', () => {
  const hostfile = join(scratchDir(), 'hosts');
  writeFileSync(hostfile, 'aa\n');
  const options = { command: ['true'], hostfile, ignoreAllocation: true };
  const listing = new LiveHostList(options, readRequest(options, {}), () => {});
  const after = (text: string) => {
    writeFileSync(hostfile, text);
    return listing.read().map(({ name }) => name);
  };
  expect(after('aa\nbb\n')).toEqual(['aa', 'bb']);
  for (const text of ['', 'aa\nb', 'cc slots=\n']) expect(after(text)).toEqual(['aa', 'bb']);
  expect(after('cc\n')).toEqual(['cc']);
});
