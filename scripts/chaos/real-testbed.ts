// Plays a plan on real processes. The director and the checker are the simulator's own.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { checkHistory } from '../../dist/sim/check/index.js';
import { Director } from '../../dist/sim/plan/director.js';
import { termsOf } from '../../dist/sim/plan/settings.js';
import { machineNow } from './clock.js';
import { Loopback } from './places.js';
import { Player } from './player.js';

const DAEMON = fileURLToPath(new URL('daemon.js', import.meta.url));
const ADDONS = ['bufferutil', 'utf-8-validate', 'msgpackr-extract'];
const POLL_MS = 10;
/** Frames cannot be counted from outside, so a count of them becomes a time. */
const MS_PER_FRAME = 0.5;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

class RealStage {
  dir = mkdtempSync(join(tmpdir(), 'radixrun-chaos-'));
  onBreakdown;
  #players = [];
  #places;
  #common;
  #isFinishing = false;
  #program = join(this.dir, 'daemon.cjs');
  #poller = setInterval(() => this.#read(), POLL_MS);

  constructor(plan, places, ceaseless) {
    // One file starts several times sooner than its modules.
    buildSync({
      entryPoints: [DAEMON],
      outfile: this.#program,
      bundle: true,
      platform: 'node',
      external: ADDONS,
      logLevel: 'error',
    });
    this.#places = places;
    this.#common = { plan, ceaseless, secret: randomBytes(24).toString('hex') };
  }

  now = machineNow;
  sleep = (delayMs) => sleep(delayMs, undefined, { ref: false });

  launch(life, entrance, report) {
    const place = this.#places.place(life, entrance.hostOf);
    while (this.#players.length <= life + this.#places.standbys) this.#spawn(place);
    this.#players[life].play({ ...this.#common, life, entrance, listen: place.listen }, report);
  }

  #spawn(place) {
    const life = this.#players.length;
    const player = new Player(this.#program, join(this.dir, `life-${life}`), place);
    this.#players.push(player);
    void player.ended.then((how) => {
      if (!player.isDoomed)
        this.onBreakdown(`the process of life ${life} ended with ${how}: see ${player.log}`);
    });
  }

  /** The traffic is left unread until the end, or the director would fall behind the daemons. */
  #read() {
    for (const player of this.#players) player.read({ trafficToo: this.#isFinishing });
  }

  tell(life, order) {
    // The poller reads it, once all have been told: daemons that still work write faster than it reads.
    if (order === 'finish' || order === 'release') this.#isFinishing = true;
    this.#players[life].tell(order);
  }

  inflict(harm) {
    const player = this.#players[harm.lives[0]];
    if (harm.kind === 'pause') return player.pause();
    if (harm.kind === 'kill') {
      player.kill();
      return () => {};
    }
    const undo = this.#places.inflict(harm);
    if (undo && harm.kind === 'crash') player.kill();
    return undo;
  }

  next(event, count) {
    return this.sleep(event === 'frame' ? count * MS_PER_FRAME : 1);
  }

  close() {
    clearInterval(this.#poller);
    for (const player of this.#players) player.kill();
    this.#places.close();
    return Promise.all(this.#players.map((player) => player.ended));
  }
}

/** Plays a plan, or whatever `direct` makes the director do, and judges it. The files of a failed run stay. */
export async function playForReal(
  plan,
  { Places = Loopback, ceaseless, terms, direct = (d) => d.play() } = {},
) {
  const stage = new RealStage(plan, new Places(plan), ceaseless);
  const director = new Director(plan, stage);
  stage.onBreakdown = (message) => director.note({ type: 'breakdown', message });
  const interrupt = (signal) => {
    void stage.close();
    rmSync(stage.dir, { recursive: true, force: true });
    process.exit(128 + constants.signals[signal]);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    await direct(director);
  } finally {
    await stage.close();
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
  const observations = director.observations.sort((a, b) => a.atMs - b.atMs);
  const startMs = observations[0].atMs;
  for (const observation of observations) observation.atMs -= startMs;
  const history = { terms: { ...termsOf(plan), timed: false, ...terms }, observations };
  const violations = checkHistory(history);
  if (violations.length === 0) rmSync(stage.dir, { recursive: true });
  return { history, violations, dir: stage.dir };
}
