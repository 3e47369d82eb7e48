// Where the daemons of a chaos run live: on loopback, or each on a test host of its own.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';

const TESTNET = fileURLToPath(new URL('../../test/testnet', import.meta.url));

export class Loopback {
  static faults = ['kill', 'pause', 'leave', 'join', 'rejoin', 'stall'];
  /** Processes started ahead of need, so that a join comes when the plan says and not a startup later. */
  standbys = 4;

  /** Any free port: another program may have taken a dead daemon's. */
  place() {
    return { prefix: [], listen: '127.0.0.1:0', env: {} };
  }

  inflict() {
    return undefined;
  }

  close() {}
}

export class TestHosts {
  static faults = [...Loopback.faults, 'crash', 'cut', 'partition'];
  standbys = 0;
  #env = { TESTNET_PREFIX: `c${randomBytes(4).toString('hex')}`, TESTNET_DIR: '' };
  #hostOfLife = [];
  #used = 0;
  #crashed = new Set();
  /** The cuts and splits in force, each as the arguments that make it. */
  #barriers = new Set();

  constructor({ size, steps }) {
    this.#testnet('up', String(size + steps.filter(({ kind }) => kind.endsWith('join')).length));
  }

  place(life, hostOf) {
    const number = hostOf === undefined ? ++this.#used : this.#hostOfLife[hostOf];
    this.#hostOfLife[life] = number;
    if (this.#crashed.delete(`node${number}`)) this.#testnet('boot', `node${number}`);
    return { prefix: [TESTNET, 'on', `node${number}`], listen: `10.77.0.${number + 1}:7000`, env: this.#env };
  }

  inflict({ kind, lives, direction }) {
    const hosts = lives.map((life) => `node${this.#hostOfLife[life]}`).join();
    if (kind === 'crash') {
      this.#testnet('crash', hosts);
      this.#crashed.add(hosts);
      return () => {};
    }
    if (kind !== 'partition' && !(kind === 'cut' && direction === 'both')) return undefined;
    const barrier = [kind === 'cut' ? 'cut' : 'split', hosts];
    this.#testnet(...barrier);
    this.#barriers.add(barrier);
    // A split cannot be healed alone, so the others are open for a moment.
    return () => {
      if (!this.#barriers.delete(barrier)) return;
      this.#testnet('heal');
      for (const other of this.#barriers) this.#testnet(...other);
    };
  }

  close() {
    this.#barriers.clear();
    this.#testnet('down');
  }

  #testnet(...args) {
    execFileSync(TESTNET, args, { env: { ...process.env, ...this.#env }, stdio: ['ignore', 2, 2] });
  }
}
