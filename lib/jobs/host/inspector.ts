import { messageOf } from '../../errors.ts';
import type { Job } from '../controller/state.ts';
import { groupOf, mergeAlike } from '../inspection/grouping.ts';
import { NO_PROCESS, type RankState } from '../inspection/states.ts';
import type { Attempt } from './attempt.ts';
import type { JobRunner } from './machine.ts';
import type { SendReport } from './reporter.ts';

interface InspectorContext {
  readonly job: Job;
  readonly host: string;
  readonly hostIndex: number;
  readonly runner: Pick<JobRunner, 'inspect'>;
  readonly report: SendReport;
  /** The attempts that have yet to make their last report. */
  attempts(): readonly Attempt[];
}

/** Says where one host's ranks are, to the controller or to a client. */
export class Inspector {
  readonly #context: InspectorContext;
  #answered = 0;

  constructor(context: InspectorContext) {
    this.#context = context;
  }

  jobChanged(): void {
    const { job, hostIndex: host, report } = this.#context;
    const { inspection, spec } = job;
    if (!inspection?.awaiting.includes(host) || inspection.id === this.#answered) return;
    const id = (this.#answered = inspection.id);
    const culprits = new Set(inspection.culprits.map(({ rank }) => rank));
    const isHang = inspection.reason === 'hang';
    const subjects = this.#context
      .attempts()
      .filter(
        (attempt) => !attempt.hasExited && (spec.work.kind === 'ranks' || culprits.has(attempt.id.rank)),
      );
    void this.#statesOf(subjects, spec.policy.report === 'stacks').then((states) => {
      const groups = mergeAlike(states.map((state) => groupOf(state, isHang && culprits.has(state.rank))));
      report({ type: 'inspected', host, id, groups });
    });
  }

  states(): Promise<RankState[]> {
    return this.#statesOf(this.#context.attempts(), false);
  }

  /** It never rejects: a look at a job must not end it. */
  async #statesOf(attempts: readonly Attempt[], withStacks: boolean): Promise<RankState[]> {
    const { host, runner, report } = this.#context;
    const ids = attempts.map(({ id }) => id);
    const processes = await runner.inspect(ids, withStacks).catch((error: unknown) => {
      report({
        type: 'warning',
        topic: 'inspection',
        message: `${host} cannot look at its ranks: ${messageOf(error)}`,
      });
      return [];
    });
    return attempts.map((attempt, index) => ({
      ...attempt.id,
      host,
      ...attempt.outputState(),
      ...(processes[index] ?? { state: 'unknown', ...NO_PROCESS }),
    }));
  }
}
