// A host selector, given to launch() as a function and as a module. The module is this file.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { type HostCandidate, type HostSelector, launch, type LaunchOptions } from 'radixrun/launch';

const seen: HostCandidate[] = [];

/** Prefers the last host, and never takes local3. */
const lastFirst: HostSelector = async (hosts) => {
  seen.push(...hosts);
  return hosts.filter(({ name }) => name !== 'local3').toSorted((a, b) => b.name.localeCompare(a.name));
};
export default lastFirst;

/** Runs two ranks on two of four hosts. Returns the job's status, and the hosts on which its ranks ran. */
async function hostsTaken(hostSelect: LaunchOptions['hostSelect']): Promise<[number, string[]]> {
  const job = launch({ command: ['true'], localHosts: 4, ranks: 2, onFailure: 'restart', hostSelect });
  const hosts: string[] = [];
  job.on('rank-exit', ({ host }) => hosts.push(host));
  return [(await job.result).status, hosts.sort()];
}

async function main(path: string): Promise<void> {
  assert.deepEqual(await hostsTaken(lastFirst), [0, ['local2', 'local4']]);
  for (const { name, slots, group, preemptible } of seen) {
    assert.match(name, /^local[1-4]$/);
    assert.deepEqual([slots, group, preemptible], [1, undefined, false]);
  }
  const report = seen.find((host) => host.report)?.report;
  assert(report && report.cores >= 1 && report.load >= 0 && report.memoryBytes >= report.freeMemoryBytes);

  assert.deepEqual(await hostsTaken(path), [0, ['local2', 'local4']]);
  assert.deepEqual(await hostsTaken(() => assert.fail('a selector that throws')), [125, []]);
  console.log('ok');
}

// This is not awaited, since launch() can import the module only once its top level has run.
void main(fileURLToPath(import.meta.url));
