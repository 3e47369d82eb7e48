import { messageOf } from '../../errors.ts';
import { hostAt } from '../controller/job.ts';
import type { Job } from '../controller/state.ts';
import type { JobClock } from '../overlay.ts';
import { sharesFreshDirectory } from '../spec/policy.ts';
import type { JobRunner } from './machine.ts';
import type { SendReport } from './reporter.ts';

interface ResponderContext {
  readonly job: Job;
  readonly hostIndex: number;
  readonly clock: JobClock;
  readonly runner: Pick<JobRunner, 'pickEndpoint' | 'moveSharedDirectory'>;
  readonly report: SendReport;
}

/** Answers, once each, the two questions that the controller puts to a host: a rendezvous and a roll call. */
export class HostResponder {
  readonly #context: ResponderContext;
  #preparedRound = 0;
  #answeredRollCall = 0;

  constructor(context: ResponderContext) {
    this.#context = context;
  }

  jobChanged(): void {
    this.#prepareRendezvous();
    // Each failure begins a new roll call and only the latest counts, so a burst of them gets one answer.
    if (this.#context.job.rollCall) this.#context.clock.defer(() => this.#answerRollCall());
  }

  #prepareRendezvous(): void {
    const { job, hostIndex: host, runner, report } = this.#context;
    const { rendezvous, round, tally, spec } = job;
    if (rendezvous.state !== 'wanted' || round === this.#preparedRound || !rendezvous.awaiting.includes(host))
      return;
    this.#preparedRound = round;
    if (tally.attempts > 0 && sharesFreshDirectory(spec.policy)) runner.moveSharedDirectory(tally.attempts);
    if (rendezvous.at !== host) return report({ type: 'prepared', host, round, endpoint: null });
    runner.pickEndpoint().then(
      (endpoint) => report({ type: 'prepared', host, round, endpoint }),
      (error: unknown) => {
        const { name } = hostAt(job, host);
        const message = `${name} has no port for MASTER_PORT: ${messageOf(error)}`;
        report({ type: 'warning', topic: 'port', message });
        report({ type: 'prepared', host, round, endpoint: { address: name, port: 0 } });
      },
    );
  }

  #answerRollCall(): void {
    const { job, hostIndex: host, report } = this.#context;
    const { rollCall } = job;
    if (!rollCall || rollCall.id === this.#answeredRollCall || !rollCall.awaiting.includes(host)) return;
    this.#answeredRollCall = rollCall.id;
    report({ type: 'present', host, rollCall: rollCall.id });
  }
}
