#!/usr/bin/env node
// Heat spreads along a rod, of which each rank owns a piece. The ranks swap their edges through rank 0 at every
// step, so none can go on without the others, and rank 0 saves a checkpoint now and then.
//
//   radixrun --local-hosts 6:2 --spares 2 --on-failure restart-all --chaos daemon@2s \
//     node examples/checkpoint/heat.js /tmp/heat.json
//
// Usage: heat.js CHECKPOINT [STEPS]. All hosts must see the checkpoint's directory.

import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const CELLS = 240;
const STEPS_PER_CHECKPOINT = 20;
/** Stands in for real work. */
const STEP_MS = 10;

const [checkpoint, steps = 400] = process.argv.slice(2);
const { RANK, WORLD_SIZE, MASTER_ADDR, MASTER_PORT, RADIXRUN_ATTEMPT } = process.env;
const [rank, size] = [Number(RANK), Number(WORLD_SIZE)];
if (!checkpoint || !size) fail('usage: radixrun … node heat.js CHECKPOINT [STEPS]');

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** JSON lines on a socket. A rank that loses a peer just exits: the recovery is radixrun's. */
function channel(socket) {
  const lines = createInterface({ input: socket.setNoDelay() }).on('error', () => {});
  const incoming = lines[Symbol.asyncIterator]();
  return {
    send: (value) => socket.write(`${JSON.stringify(value)}\n`),
    async receive() {
      const { value } = await incoming.next().catch(() => ({}));
      return value === undefined ? fail(`rank ${rank} lost a peer`) : JSON.parse(value);
    },
    close: () => socket.end(),
  };
}

async function meetAsRoot() {
  const peers = [];
  const server = createServer((socket) => peers.push(channel(socket))).listen(Number(MASTER_PORT));
  while (peers.length < size - 1) await once(server, 'connection');
  server.close();
  return {
    async allGather(value) {
      const values = [value];
      for (const peer of peers) {
        const [from, theirs] = await peer.receive();
        values[from] = theirs;
      }
      for (const peer of peers) peer.send(values);
      return values;
    },
    close: () => peers.forEach((peer) => peer.close()),
  };
}

async function meetRoot() {
  const socket = connect(Number(MASTER_PORT), MASTER_ADDR);
  // Rank 0 may not be listening yet.
  if (!(await once(socket, 'connect').catch(() => false))) return sleep(50).then(meetRoot);
  const root = channel(socket);
  return {
    allGather(value) {
      root.send([rank, value]);
      return root.receive();
    },
    close: root.close,
  };
}

function load() {
  if (existsSync(checkpoint)) return JSON.parse(readFileSync(checkpoint, 'utf8'));
  return { step: 0, rod: Array.from({ length: CELLS }, (_, cell) => (cell % 60 < 10 ? 100 : 0)) };
}

/** A rename is atomic, so a rank that dies here leaves the last checkpoint whole. */
function save(state) {
  writeFileSync(`${checkpoint}.new`, JSON.stringify(state));
  renameSync(`${checkpoint}.new`, checkpoint);
  console.log(`saved step ${state.step}`);
}

const world = await (rank === 0 ? meetAsRoot() : meetRoot());
const [start] = await world.allGather(rank === 0 ? load() : null);
if (rank === 0) console.log(`attempt ${RADIXRUN_ATTEMPT} starts at step ${start.step} with ${size} ranks`);

// The checkpoint holds the whole rod, so a job that has shrunk can cut it up anew.
let piece = start.rod.slice(Math.floor((CELLS * rank) / size), Math.floor((CELLS * (rank + 1)) / size));
for (let step = start.step + 1; step <= Number(steps); step++) {
  const edges = await world.allGather([piece[0], piece.at(-1)]);
  const cells = [edges[rank - 1]?.[1] ?? 0, ...piece, edges[rank + 1]?.[0] ?? 0];
  piece = piece.map((heat, cell) => heat + (cells[cell] + cells[cell + 2] - 2 * heat) / 4);
  await sleep(STEP_MS);
  if (step % STEPS_PER_CHECKPOINT > 0) continue;
  const rod = (await world.allGather(piece)).flat();
  if (rank === 0) save({ step, rod });
}

const rod = (await world.allGather(piece)).flat();
if (rank === 0) console.log(`result ${createHash('sha256').update(rod.join()).digest('hex').slice(0, 16)}`);
world.close();
