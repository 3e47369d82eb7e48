import { messageOf } from '../../errors.ts';
import type { ChunkInParts } from '../wire/output.ts';
import type { JobRunner } from './machine.ts';
import type { SendReport } from './reporter.ts';

/** Writes a host's batches of output to its files, one after the other. */
export class OutputKeeper {
  readonly #host: string;
  readonly #runner: Pick<JobRunner, 'writeOutput'>;
  readonly #report: SendReport;
  #last = Promise.resolve();
  #hasFailed = false;

  constructor(host: string, runner: Pick<JobRunner, 'writeOutput'>, report: SendReport) {
    this.#host = host;
    this.#runner = runner;
    this.#report = report;
  }

  /** After a failure it goes on resolving, so that the job can end. The report of that comes before any exit's. */
  keep(batch: readonly ChunkInParts[]): Promise<void> {
    const chunks = batch.map(({ head, parts }) => ({ ...head, bytes: Buffer.concat(parts) }));
    const write = async (): Promise<void> => (this.#hasFailed ? undefined : this.#runner.writeOutput(chunks));
    this.#last = this.#last.then(write).catch((error: unknown) => {
      this.#hasFailed = true;
      this.#report({
        type: 'output-failed',
        message: `${this.#host} cannot write the output: ${messageOf(error)}`,
      });
    });
    return this.#last;
  }
}
