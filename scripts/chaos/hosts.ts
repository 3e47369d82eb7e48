// Where the daemons of a chaos run live: on loopback, or each on a test host of its own.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import type { Harm, Life } from '../../sim/history/observation.ts';
import type { FaultKind, Plan } from '../../sim/plan/plan.ts';
import { inCheckout } from '../checkout.ts';

const TESTNET = inCheckout('test/testnet');

/** What nftables answers with. */
const REJECTIONS = { reset: 'tcp reset', icmp: 'icmp port-unreachable', 'no-route': 'icmp host-unreachable' };

/** How to start a process on one host. */
export interface ChaosHost {
  /** The words that go before the command. */
  readonly prefix: readonly string[];
  readonly listen: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface ChaosHosts {
  /** How many processes to start ahead of need, so that a join comes when the plan says and not a start-up later. */
  readonly standbys: number;
  /** Gives a daemon a new host, or the one that `hostOf` had. */
  assign(life: Life, hostOf: Life | undefined): ChaosHost;
  /** The host of this daemon, or one that no fault strikes. */
  hostOfClient(beside: Life | undefined): ChaosHost;
  /** Causes a fault of a host or of the network. Returns what ends it, or undefined if it cannot be caused here. */
  inflict(harm: Harm): (() => void) | undefined;
  close(): void;
}

export class LoopbackHosts implements ChaosHosts {
  static readonly faults: readonly FaultKind[] = ['kill', 'pause', 'leave', 'join', 'rejoin', 'stall'];
  readonly standbys = 4;

  /** A daemon that comes back takes a new port too, since another program may have taken its old one. */
  assign(): ChaosHost {
    return { prefix: [], listen: '127.0.0.1:0', env: {} };
  }

  hostOfClient(): ChaosHost {
    return this.assign();
  }

  inflict(): undefined {
    return undefined;
  }

  close(): void {}
}

function addressOf(number: number): string {
  return `10.77.0.${number + 1}`;
}

export class TestnetHosts implements ChaosHosts {
  static readonly faults: readonly FaultKind[] = [
    ...LoopbackHosts.faults,
    'crash',
    'cut',
    'partition',
    'outage',
    'reject',
    'crash-run',
  ];
  readonly standbys = 0;
  readonly #env = { TESTNET_PREFIX: `c${randomBytes(4).toString('hex')}`, TESTNET_DIR: '' };
  readonly #hostOfLife: number[] = [];
  readonly #all: string[];
  #used = 0;
  #firewalls = 0;
  #isClosed = false;
  readonly #crashed = new Set<string>();
  /** The cuts and splits in force, each as the arguments that make it. */
  readonly #barriers = new Set<string[]>();

  constructor({ size, steps }: Plan) {
    const length = size + steps.filter(({ kind }) => kind.endsWith('join')).length;
    this.#all = Array.from({ length }, (_, index) => `node${index + 1}`);
    this.#testnet('up', String(length));
  }

  assign(life: Life, hostOf: Life | undefined): ChaosHost {
    const number = hostOf === undefined ? ++this.#used : this.#hostOfLife[hostOf]!;
    this.#hostOfLife[life] = number;
    if (this.#crashed.delete(`node${number}`)) this.#testnet('boot', `node${number}`);
    return { prefix: [TESTNET, 'on', `node${number}`], listen: `${addressOf(number)}:7000`, env: this.#env };
  }

  hostOfClient(beside: Life | undefined): ChaosHost {
    const number = beside === undefined ? 0 : this.#hostOfLife[beside]!;
    return { prefix: [TESTNET, 'on', `node${number}`], listen: '', env: this.#env };
  }

  inflict(harm: Harm): (() => void) | undefined {
    const { kind, lives } = harm;
    const hosts = lives.map((life) => `node${this.#hostOfLife[life]}`).join();
    if (kind === 'crash') {
      this.#testnet('crash', hosts);
      this.#crashed.add(hosts);
      return () => {};
    }
    if (harm.kind === 'reject') return this.#reject(lives, REJECTIONS[harm.form]);
    if (kind === 'outage') return this.#bar(this.#all.map((host) => ['cut', host]));
    if (kind !== 'partition' && !(kind === 'cut' && harm.direction === 'both')) return undefined;
    return this.#bar([[kind === 'cut' ? 'cut' : 'split', hosts]]);
  }

  #bar(barriers: readonly string[][]): () => void {
    for (const barrier of barriers) {
      this.#testnet(...barrier);
      this.#barriers.add(barrier);
    }
    // testnet can only heal all splits at once, so the other barriers are lifted too, and then set up again.
    return () => {
      if (barriers.filter((barrier) => this.#barriers.delete(barrier)).length === 0) return;
      this.#testnet('heal');
      for (const other of this.#barriers) this.#testnet(...other);
    };
  }

  /** Gives each host a firewall that turns away what comes from the other side, but for the answers of its firewalls. */
  #reject(side: readonly Life[], answer: string): () => void {
    const numbers = side.map((life) => this.#hostOfLife[life]!);
    const table = `ip wall${++this.#firewalls}`;
    const onEach = (script: (isOfSide: boolean) => string): void => {
      for (const [index, host] of this.#all.entries()) {
        if (!this.#crashed.has(host)) this.#testnet('on', host, 'nft', script(numbers.includes(index + 1)));
      }
    };
    onEach(
      (isOfSide) =>
        `add table ${table}; add chain ${table} in { type filter hook input priority 0; }; add rule ${table} in ` +
        `ip saddr ${isOfSide ? '!=' : ''} { ${[...new Set(numbers)].map(addressOf).join()} } tcp flags & rst == 0 reject with ${answer}`,
    );
    return () => {
      if (!this.#isClosed) onEach(() => `add table ${table}; delete table ${table}`);
    };
  }

  close(): void {
    this.#isClosed = true;
    this.#barriers.clear();
    this.#testnet('down');
  }

  #testnet(...args: string[]): void {
    execFileSync(TESTNET, args, { env: { ...process.env, ...this.#env }, stdio: ['ignore', 2, 2] });
  }
}
