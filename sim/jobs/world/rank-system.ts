import { OverlayError } from '../../../lib/errors.ts';
import type { Outcome } from '../../../lib/jobs/mpi/fences.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { RankObservation } from '../observation.ts';
import { type RankOrder, type RankSystem, workAsRank } from '../programs/rank.ts';
import type { SimulatedRank } from './rank.ts';

/** Runs the rank's program in a simulated process. */
export function runRankProgram(
  process: SimulatedRank,
  world: MpiJob | undefined,
  record: (seen: RankObservation) => void,
): Promise<number> {
  const { pid, job, launch } = process;
  const { rank, attempt, size, cpus, gpus } = launch;
  const order = JSON.parse(job.spec.programs[0]!.argv.at(-1)!) as RankOrder;
  if (order.sketch.stubborn) process.onTerm = () => {};
  process.onSwitch = () => record({ what: 'executes', pid });
  process.onEnd = () => record({ what: 'gone', pid });

  /** A request to the daemon. One that is refused is never answered, since its rank has ended. */
  const ask = async <T>(
    request: (world: MpiJob, answer: (value: T | OverlayError) => void) => void,
  ): Promise<T> => {
    const value = await new Promise<T>((resolve) =>
      process.tellDaemon(() =>
        request(world!, (answer) => answer instanceof OverlayError || resolve(answer)),
      ),
    );
    await process.when();
    return value;
  };
  const encode = (value: number): Uint8Array => Buffer.from(String(value));
  const decode = (bytes: Uint8Array): number => Number(Buffer.from(bytes).toString());
  const system: RankSystem = {
    record,
    sleep: (delayMs) => process.sleep(delayMs),
    print: (text) => process.print(text),
    beat: () => process.beats++,
    readInput: () => process.when(() => process.inputEnded).then(() => process.input),
    put: (key, value) =>
      ask<void>(({ exchange }, answer) =>
        exchange.put({ rank, owner: rank, key, value: encode(value) }, answer),
      ),
    async fence(name, data) {
      const outcome = await ask<Outcome>(({ exchange }, answer) =>
        exchange.fence({ rank, name, members: [[0, size]], data: encode(data) }, answer),
      );
      return new Map(outcome.data.map(([peer, bytes]) => [peer, decode(bytes)]));
    },
    async get(owner, key) {
      const bytes = await ask<Uint8Array | undefined>(({ exchange }, answer) =>
        exchange.get(owner, key, answer),
      );
      return bytes && decode(bytes);
    },
  };
  return workAsRank(order, { pid, job: order.job, rank, attempt, size, host: job.host, cpus, gpus }, system);
}
