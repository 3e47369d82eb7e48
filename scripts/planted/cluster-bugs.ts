import type { Bug } from './bugs.ts';

/** Their files are under lib/cluster/. Each of C1 to C6 has one at least. */
export const CLUSTER_BUGS: readonly Bug[] = [
  {
    name: 'a replica founds the cluster without the others',
    file: 'discovery/seeker.ts',
    right: 'const needed = settings.expect;',
    wrong: 'const needed = 1;',
  },
  {
    name: "a replica's earlier daemon takes the place of its later one",
    file: 'log/log.ts',
    right: 'holder.since >= since',
    wrong: 'holder.since === since',
  },
  {
    name: 'a leader goes on without a lease',
    file: 'leader.ts',
    right: 'term.hasBegun && nowMs - sureAtMs >= graceMs',
    wrong: 'false',
  },
  {
    name: "a leader's token may equal the last one",
    file: 'log/locks.ts',
    right: 'this.#lastToken + 1',
    wrong: 'this.#lastToken',
  },
  {
    name: 'a sync waits for nothing',
    file: 'cluster.ts',
    right: 'await submits.sync(options?.signal);',
    wrong: ';',
  },
  {
    name: 'a command is applied before it is confirmed',
    file: 'log/log.ts',
    right: 'this.confirm(entry.confirmed);',
    wrong: 'this.confirm(this.last);',
  },
  {
    name: 'a request outlasts its timeout',
    file: 'requests/caller.ts',
    right: 'runtime.after(timeoutMs,',
    wrong: 'runtime.after(2 * timeoutMs,',
  },
  {
    name: 'an isolated replica waits for daemons that are gone for good',
    file: 'discovery/watch.ts',
    right: '(isEvicted || 2 * seekers >= size || isStuck)',
    wrong: 'false',
  },
  {
    name: 'an open submit is not sent again after an eviction',
    file: 'submissions.ts',
    right: 'serial > lastSerial) this.#unsent.add(serial);',
    wrong: 'serial > lastSerial) continue;',
  },
  {
    name: 'the cluster forms again from any state',
    file: 'discovery/seeker.ts',
    right: 'compareProgress(b.progress, a.progress) || ',
    wrong: '',
  },
  {
    name: 'lost commands are not told',
    file: 'discovery/seeker.ts',
    right: 'backers.every(',
    wrong: 'true || backers.every(',
  },
];
