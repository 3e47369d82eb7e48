// K-means as an iterative map-reduce that resumes where it was after `restart-all`.
//
//   radixrun --local-hosts 4 --on-failure restart-all --chaos daemon@1s node kmeans.js [STEPS [PAUSE_MS]]
//
// RADIXRUN_CACHE_DIR lasts on each host until the job ends. It holds the shards that the host has loaded, and
// the latest centres. A new host has neither, so it loads its shards and takes the centres from its peers.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'radixrun/client';

const SHARDS = 16;
const POINTS_PER_SHARD = 2000;
const START = { step: 0, centres: [100, 200, 300, 400] };
const [steps = 30, pauseMs = 100] = process.argv.slice(2).map(Number);

const job = await connect();

function recall(name) {
  const path = join(process.env.RADIXRUN_CACHE_DIR, name);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
}

/** A rank can be killed at any moment, so a file gets its name only once it is whole. */
function remember(name, value) {
  const draft = join(process.env.RADIXRUN_ATTEMPT_DIR, name);
  writeFileSync(draft, JSON.stringify(value));
  renameSync(draft, join(process.env.RADIXRUN_CACHE_DIR, name));
  return value;
}

/** Stands for a slow download. Whole numbers add up the same in any order, and so on any number of ranks. */
function download(shard) {
  return Array.from(
    { length: POINTS_PER_SHARD },
    (_, index) => (shard * POINTS_PER_SHARD + index) ** 2 % 1009,
  );
}

function map(points, centres) {
  const clusters = centres.map(() => ({ sum: 0, count: 0 }));
  for (const point of points) {
    const distances = centres.map((centre) => Math.abs(point - centre));
    const nearest = clusters[distances.indexOf(Math.min(...distances))];
    nearest.sum += point;
    nearest.count++;
  }
  return clusters;
}

function reduce(parts, centres) {
  return centres.map((centre, cluster) => {
    const total = (field) => parts.reduce((sum, part) => sum + part[cluster][field], 0);
    return total('count') > 0 ? total('sum') / total('count') : centre;
  });
}

const points = [];
for (let shard = job.rank; shard < SHARDS; shard += job.size) {
  points.push(...(recall(`shard${shard}`) ?? remember(`shard${shard}`, download(shard))));
}

const { data: saved } = await job.fence('resume', { data: recall('state') ?? START });
let state = [...saved.values()].reduce((latest, each) => (each.step > latest.step ? each : latest));
if (job.rank === 0)
  console.log(`attempt ${job.attempt} starts after step ${state.step} on ${job.size} ranks`);

while (state.step < steps) {
  const { data: parts } = await job.fence('step', { data: map(points, state.centres) });
  state = remember('state', { step: state.step + 1, centres: reduce([...parts.values()], state.centres) });
  if (job.rank === 0 && state.step % 10 === 0) console.log(`step ${state.step}`);
  await sleep(pauseMs);
}
if (job.rank === 0) console.log(`centres ${state.centres.map((centre) => centre.toFixed(4)).join(' ')}`);
