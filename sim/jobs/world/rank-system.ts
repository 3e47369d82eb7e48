import { OverlayError } from '../../../lib/errors.ts';
import type { Outcome } from '../../../lib/jobs/mpi/fences.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { Members } from '../../../lib/jobs/wire/dynamic.ts';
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
  const { attempt, cpus, gpus } = launch;
  const isSpawned = launch.spawned !== undefined;
  // Within its world.
  const [rank, size] = isSpawned
    ? [launch.rank - world!.world.first, world!.size]
    : [launch.rank, launch.size];
  let children: Members[number] | undefined;
  const order = JSON.parse(job.spec.programs[0]!.argv.at(-1)!) as RankOrder;
  if (order.sketch.stubborn) process.onTerm = () => {};
  // Rank 0 is the one that exits, and the last rank is the one that raised first.
  if (order.sketch.flaky && world) process.exception = { traceback: `of ${pid}`, time: -launch.rank };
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
    async spawn(count) {
      const { argv, directory } = job.spec.programs[0]!;
      const programs = [{ count, argv, directory, env: [], path: null, hosts: [] }];
      const request = { type: 'spawn', programs, values: [], oversubscribe: false } as const;
      return ask<number[]>((own, answer) =>
        own.requests.ask(rank, request, (given) => {
          if (given.type !== 'spawned') return answer([]);
          children = { world: given.world, ranks: [[0, given.size]] };
          const { first, ranks } = own.meetings.viewOf(given.world)!;
          answer(ranks.map((_, index) => first + index));
        }),
      );
    },
    async meetFamily(data) {
      const { id, origin } = world!.world;
      const parent = origin?.parent ?? { world: id, rank };
      const members: Members = [
        { world: parent.world, ranks: [[parent.rank, 1]] },
        children ?? { world: id, ranks: [[0, size]] },
      ];
      const outcome = await ask<Outcome>(({ meetings }, answer) =>
        meetings.enter(rank, 'family', members, encode(data), answer),
      );
      return outcome.data.map(([, bytes]) => decode(bytes));
    },
  };
  return workAsRank(
    order,
    { pid, job: order.job, rank: launch.rank, attempt, size, host: job.host, cpus, gpus, isSpawned },
    system,
  );
}
