import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, beforeAll, onTestFinished } from 'vitest';
import { inRepository } from './files.ts';
import { isAlive, mustRun, Running, type RunOptions, start } from './processes.ts';
import { until } from './wait.ts';

const TESTNET = inRepository('test/testnet');
const NODES = ['node', 'nodejs'].flatMap((name) =>
  (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)),
);
const INSTALLED = [process.execPath, ...NODES]
  .filter((path) => existsSync(path))
  .map((path) => realpathSync(path));
const EACH_NODE = `for node in ${[...new Set(INSTALLED)].join(' ')}; do`;

/** Real ssh hosts node1 to nodeN, and the head host node0. See `test/testnet --help`. */
export class Testnet {
  readonly hosts: string[];
  readonly env = { TESTNET_PREFIX: `t${randomBytes(4).toString('hex')}`, TESTNET_DIR: '' };
  /** Holds each host's `home` and `tmp` mount points, and `sshd_config`. */
  readonly dir = `/tmp/${this.env.TESTNET_PREFIX}.state`;
  readonly #crashed = new Set<string>();
  #janitor: Running | undefined;

  constructor(size: number) {
    this.hosts = Array.from({ length: size }, (_, i) => `node${i + 1}`);
  }

  async up() {
    // The janitor acts when its input closes, so the net goes down even if this process is killed.
    this.#janitor = new Running(['sh', '-c', 'read _; exec "$0" down', TESTNET], {
      env: this.env,
      input: null,
      detached: true,
    });
    await this.#verb('up', String(this.hosts.length));
  }

  async down() {
    this.#janitor?.child.stdin?.end();
    const ended = await this.#janitor?.finished;
    if (ended?.status) throw new Error(`testnet down failed: ${ended.stderr}`);
  }

  /**
   * Starts a command on a host, inside a test. Its pid is the command's own. It gets a session of its own, as after a
   * login: Linux shares the processor among sessions, and in that of the tests a launcher would starve beside its daemons.
   */
  startOn(host: string, argv: readonly string[], options: RunOptions = {}) {
    return start([TESTNET, 'on', host, ...argv], {
      detached: true,
      ...options,
      env: { ...options.env, ...this.env },
    });
  }

  /** Starts a command on the head host. */
  start(argv: readonly string[], options?: RunOptions) {
    return this.startOn('node0', argv, options);
  }

  /** Runs a command on the head host to its end. */
  run(argv: readonly string[], options?: RunOptions) {
    return this.start(argv, options).finished;
  }

  /** Runs a fixture's shell script on a host, in a test or a hook, and gives its output. It must succeed. */
  shell(host: string, script: string) {
    return this.#verb('on', host, 'sh', '-ec', `PATH=$PATH:/usr/sbin:/sbin; ${script}`);
  }

  address(host: string) {
    return `10.77.0.${Number(host.slice('node'.length)) + 1}`;
  }

  async pids(host: string) {
    return (await this.#verb('pids', host)).split('\n').filter(Boolean).map(Number).filter(isAlive);
  }

  async crash(host: string) {
    this.#crashed.add(host);
    await this.#verb('crash', host);
  }

  async boot(host: string) {
    await this.#verb('boot', host);
    this.#crashed.delete(host);
  }

  cut(host: string) {
    return this.#verb('cut', host);
  }

  split(hosts: readonly string[]) {
    return this.#verb('split', hosts.join(','));
  }

  heal(...host: [string] | []) {
    return this.#verb('heal', ...host);
  }

  /** For this test, a firewall gives its `verdict` on each new connection to these hosts that `match` fits. */
  async wall(hosts: readonly string[], verdict: string, match = 'tcp dport != 22') {
    const rules = `add table inet wall; add chain inet wall in { type filter hook input priority 0; }
      add rule inet wall in iifname eth0 tcp flags == syn ${match} ${verdict}`;
    for (const host of hosts) {
      await this.shell(host, `nft '${rules}'`);
      // A host that has been crashed has lost its rules.
      onTestFinished(() => this.shell(host, 'nft flush ruleset').then(() => {}));
    }
  }

  /** These hosts have no Node until it is restored, or they crash. */
  removeNode(hosts: readonly string[]) {
    return Promise.all(
      hosts.map((host) => this.shell(host, `${EACH_NODE} mount -n --bind /dev/null $node; done`)),
    );
  }

  restoreNode(hosts: readonly string[]) {
    return Promise.all(hosts.map((host) => this.shell(host, `${EACH_NODE} umount -n $node; done`)));
  }

  /** The processes and temporary files on the hosts, each as a line that names it. */
  async leftovers(hosts = ['node0', ...this.hosts]) {
    const found = hosts
      .filter((host) => !this.#crashed.has(host))
      .map(async (host) => {
        const processes = (await this.pids(host)).map((pid) => `${pid} ${commandLine(pid)}`);
        const files = await this.shell(host, 'find "$TMPDIR" /dev/shm -mindepth 1 -maxdepth 1');
        return [...processes, ...files.split('\n').filter(Boolean)].map((what) => `${host}: ${what}`);
      });
    return (await Promise.all(found)).flat();
  }

  /** Waits until nothing is left on the hosts, and otherwise fails with what is. */
  async untilClean(hosts?: string[], expected?: RegExp) {
    let left: string[] = [];
    await until(
      async () => (left = (await this.leftovers(hosts)).filter((line) => !expected?.test(line))).length === 0,
      () => `these to go:\n${left.join('\n')}`,
    );
  }

  /** Undoes all faults. */
  async repair() {
    await this.heal();
    for (const host of this.#crashed) await this.boot(host);
  }

  #verb(...args: string[]) {
    return mustRun([TESTNET, ...args], { env: this.env });
  }
}

function commandLine(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').slice(0, 200);
  } catch {
    return '(ended)';
  }
}

/** Gives the enclosing suite its own hosts, repaired after each test. The suite needs `needs.sshd`. */
export function useTestnet(size: number) {
  const net = new Testnet(size);
  beforeAll(() => net.up());
  afterEach(() => net.repair());
  afterAll(() => net.down());
  return net;
}
