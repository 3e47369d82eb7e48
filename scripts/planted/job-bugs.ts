import type { Bug } from './bugs.ts';

/** Mistakes in running jobs. Most were once in the code. Their files are under lib/. */
export const JOB_BUGS: readonly Bug[] = [
  {
    name: 'a daemon starts ranks before it has a lease',
    file: 'jobs/host/rank-lease.ts',
    right: 'this.#stopAtMs = this.#timing.clock.now();',
    wrong: 'this.#stopAtMs = this.#timing.clock.now() + leaseBoundMs(this.#timing);',
  },
  {
    name: 'ranks have no lease',
    file: 'jobs/host/hosting.ts',
    right: 'this.#lease.setNeeded(true);',
    wrong: '',
  },
  {
    name: 'the end of a Ctrl-Z renews the lease',
    file: 'jobs/host/rank-lease.ts',
    right: 'this.#keptFromMs = this.#timing.clock.now();',
    wrong: 'this.#keptFromMs = this.#timing.clock.now(); this.vouchedFor(this.#keptFromMs);',
  },
  {
    name: 'ranks are killed as soon as their lease lapses',
    file: 'jobs/host/rank-lease.ts',
    right: 'Infinity : this.#timing.outageMs',
    wrong: 'Infinity : 0',
  },
  {
    name: 'a restart does not wait for the lease',
    file: 'jobs/log/death-reporter.ts',
    right: "(cause === 'silent' ? this.#leaseBoundMs : 0)",
    wrong: '0',
  },
  {
    name: 'a restart does not wait for the supervisor',
    file: 'jobs/log/death-reporter.ts',
    right: 'JOB_LIMITS.supervisorMs +',
    wrong: '',
  },
  {
    name: 'a new root starts what a lost host may have started',
    file: 'jobs/controller/takeover.ts',
    right: 'if (hasNewRoot) state.takeover',
    wrong: 'if (false) state.takeover',
  },
  {
    name: 'an exit 0 counts before its output is delivered',
    file: 'jobs/host/attempt.ts',
    right: 'if (open === 0) return this.#drained();',
    wrong: 'if (open >= 0) return this.#drained();',
  },
  {
    name: 'output that was dropped counts as delivered',
    file: 'jobs/controller/exits.ts',
    right: 'if (job.abandoned)',
    wrong: 'if (false)',
  },
  {
    name: 'the input ends when it pauses',
    file: 'jobs/client/stdin.ts',
    right: '!this.#ended || reader.sent < this.#length',
    wrong: 'this.#length === 0 || reader.sent < this.#length',
  },
  {
    name: 'two runs of one attempt are spliced',
    file: 'jobs/remote/deduplicate.ts',
    right: '${chunk.pid} ${chunk.host}',
    wrong: '',
  },
  {
    name: 'a number is told before it is confirmed',
    file: 'jobs/serving/news-gate.ts',
    right: "news.type === 'job-events' &&",
    wrong: 'false &&',
  },
  {
    name: 'a result is told before it is confirmed',
    file: 'jobs/serving/news-gate.ts',
    right: "news.type === 'ended' ||",
    wrong: '',
  },
  {
    name: 'a kill is answered before it is confirmed',
    file: 'jobs/serving/calls.ts',
    right: 'return this.#confirmed(await this.#kill(',
    wrong: 'return (await this.#kill(',
  },
  {
    name: 'one daemon is a majority',
    file: 'jobs/log/confirmer.ts',
    right: 'this.#overlay.view.members.length / 2',
    wrong: '0',
  },
  {
    name: "a joiner's copy differs from the others",
    file: 'jobs/log/replica.ts',
    right: 'this.clock.adopt(time);',
    wrong: 'this.clock.adopt(time); this.state.ended = [];',
  },
  {
    name: 'a relay lets go of a job that it is taking back',
    file: 'jobs/serving/relays.ts',
    right: '!relay || relay.isAttaching',
    wrong: '!relay',
  },
  {
    name: 'a suspended daemon waits for a dead root for ever',
    file: 'overlay/consensus/log/uplink.ts',
    right: 'this.#deps.clock.setSuspended(false);',
    wrong: '',
  },
  {
    name: "the death of a client's daemon resumes its job",
    file: 'jobs/controller/attachment.ts',
    right: 'const waitMs =',
    wrong: 'job.suspended = false; const waitMs =',
  },
  {
    name: 'a stopped client must come back within a minute',
    file: 'jobs/controller/attachment.ts',
    right: 'job.suspended ? JOB_LIMITS.suspendedClientWaitMs :',
    wrong: '',
  },
  {
    name: 'each lost host costs a restart',
    file: 'jobs/controller/recovery.ts',
    right: 'sharesRestart(job, host) ||',
    wrong: '',
  },
  {
    name: 'a restart ignores the ranks for each host',
    file: 'jobs/placement/host-seats.ts',
    right: 'return Math.min(byPattern,',
    wrong: 'return Math.max(byPattern,',
  },
  {
    name: 'a rank that moves loses its binding',
    file: 'jobs/controller/seating.ts',
    right: 'host: job.hosts.indexOf(host), cpus }',
    wrong: 'host: job.hosts.indexOf(host), cpus: [] }',
  },
  {
    name: 'all tasks of a host get one core',
    file: 'jobs/host/launch-planner.ts',
    right: 'slotCpus?.[localRank]',
    wrong: 'slotCpus?.[0]',
  },
  {
    name: "a job's bug closes every daemon",
    file: 'jobs/controller/controller.ts',
    right: 'effects.length = earlierEffects;',
    wrong: 'throw error;',
  },
  {
    name: 'the exchange waits for every daemon',
    file: 'jobs/host/shared-world.ts',
    right: 'messenger.send(hostAt(job, host), { ...message, job: job.id, world: attempt, from: self })',
    wrong:
      "context.writer.put({ type: 'tick' }, () => messenger.send(hostAt(job, host), { ...message, job: job.id, world: attempt, from: self }))",
  },
];
