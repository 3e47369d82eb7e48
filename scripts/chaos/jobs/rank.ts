// One real rank or task of a chaos run. Its arguments are the file of observations and its order.
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, heartbeat } from '../../../daemon/client/index.ts';
import { type RankOrder, workAsRank } from '../../../sim/jobs/programs/rank.ts';
import { recorderTo } from './record.ts';

/** How often it shows that it executes. */
const SIGN_MS = 50;

async function main(file: string, order: RankOrder): Promise<number> {
  const { pid, env } = process;
  const record = recorderTo(file);
  const job = order.sketch.work === 'mpi' ? await connect() : undefined;
  setInterval(() => record({ what: 'executes', pid }), SIGN_MS);
  const [rank, attempt, size] = [env.RADIXRUN_RANK, env.RADIXRUN_ATTEMPT, env.RADIXRUN_SIZE].map(Number) as [
    number,
    number,
    number,
  ];
  const gpus = order.sketch.usesGpus ? [Number(env.CUDA_VISIBLE_DEVICES)] : [];
  const self = { pid, job: order.job, rank, attempt, size, host: env.RADIXRUN_HOST!, cpus: [], gpus };
  return workAsRank(order, self, {
    record,
    sleep: (delayMs) => sleep(delayMs),
    print: (line) => new Promise((resolve) => process.stdout.write(line, () => resolve())),
    beat: heartbeat,
    readInput: () => text(process.stdin),
    put: (key, value) => job!.put(key, value),
    fence: async (name, data) => (await job!.fence(name, { data, onFailure: 'continue' })).data,
    get: (owner, key) => job!.get<number>(owner, key).catch(() => undefined),
  });
}

const order = JSON.parse(process.argv[3]!) as RankOrder;
if (order.sketch.stubborn) process.on('SIGTERM', () => {});
void main(process.argv[2]!, order).then((status) => process.exit(status));
