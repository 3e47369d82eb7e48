import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { inRepository, radixrun } from '../support/files.ts';
import { isAlive, Running, type RunOptions, start } from '../support/processes.ts';
import type { Testnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

export const radixctl = inRepository('dist/bin/radixctl.cjs');

const words = (text: string) => text.split(' ').filter(Boolean);

/** A DVM with a folder of its own, in which its commands and ranks run, and a list of DVMs of its own. */
export class Dvm {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), 'radixrun-test-')));
  readonly file = join(this.dir, 'contact');
  readonly env = { XDG_STATE_HOME: join(this.dir, 'state') };
  readonly #net: Testnet | undefined;

  #janitor: Running | undefined;

  constructor(net?: Testnet) {
    this.#net = net;
  }

  /** For a hook as well as a test. */
  async up(options: string) {
    // The janitor acts when its input closes, so the DVM stops even if this process is killed.
    const janitor = ['sh', '-c', 'read _; [ ! -e "$0" ] || exec "$@"', this.file, ...this.#line('stop')];
    const env = { ...this.env, ...this.#net?.env };
    this.#janitor ??= new Running(janitor, { env, input: null, detached: true });
    const started = await new Running(this.#line('start', ...words(options)), { cwd: this.dir, env })
      .finished;
    expect(started).toMatchObject({ status: 0, stderr: '' });
    return this;
  }

  async down() {
    this.#janitor?.child.stdin?.end();
    await this.#janitor?.finished;
    rmSync(this.dir, { recursive: true, force: true });
  }

  start(argv: readonly string[], options: RunOptions = {}) {
    const all = { cwd: this.dir, ...options, env: { ...this.env, ...options.env } };
    return this.#net ? this.#net.start(argv, all) : start(argv, all);
  }

  startCtl(line: string, options?: RunOptions) {
    return this.start([process.execPath, radixctl, ...words(line), '--dvm', this.file], options);
  }

  ctl(line: string) {
    return this.startCtl(line).finished;
  }

  startJob(options: string, script: string, runOptions?: RunOptions) {
    const argv = [process.execPath, radixrun, '--dvm', this.file, ...words(options), 'sh', '-c', script];
    return this.start(argv, runOptions);
  }

  run(options: string, script: string, runOptions?: RunOptions) {
    return this.startJob(options, script, runOptions).finished;
  }

  /** Gives the job's number. */
  async detach(options: string, script: string) {
    const ran = await this.run(`--detach ${options}`, script);
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringMatching(/^\d+\n$/), stderr: '' });
    return Number(ran.stdout);
  }

  async status() {
    const { stdout, stderr } = await this.ctl('status --json');
    expect(stderr).toBe('');
    return JSON.parse(stdout);
  }

  async untilStatus(test: (status) => unknown) {
    let status;
    await until(
      async () => test((status = await this.status())),
      () => `${String(test)} in ${JSON.stringify(status)}`,
    );
    return status;
  }

  async killRoot(signal: NodeJS.Signals = 'SIGKILL') {
    const { root, hosts } = await this.status();
    const host = hosts.find(({ daemon }) => daemon === root);
    process.kill(host.pid, signal);
    return host;
  }

  /** Lets the ranks that wait at `gate(name)` go on. */
  open(name: string) {
    writeFileSync(join(this.dir, name), '');
  }

  /** Waits for a line in a file that a rank writes. */
  read(name: string) {
    const path = join(this.dir, name);
    return until(() => existsSync(path) && /.*(?=\n)/s.exec(readFileSync(path, 'utf8'))?.[0], name);
  }

  #line(...args: string[]) {
    const onHead = this.#net ? [inRepository('test/testnet'), 'run'] : [];
    return [...onHead, process.execPath, radixctl, ...args, '--dvm', this.file];
  }
}

/** Shell code that waits for `Dvm.open(name)`. */
export function gate(name: string) {
  return `until [ -e ${name} ]; do sleep 0.05; done`;
}

/** A DVM that is stopped when the test ends. It is not started yet. */
export function newDvm(net?: Testnet) {
  const dvm = new Dvm(net);
  onTestFinished(() => dvm.down());
  return dvm;
}

/** One DVM for all tests of the enclosing suite. */
export function useDvm(options: string) {
  const dvm = new Dvm();
  beforeAll(() => dvm.up(options));
  afterAll(() => dvm.down());
  return dvm;
}

export function untilDead(...pids: number[]) {
  return until(() => !pids.some(isAlive), `${pids.join(', ')} to end`);
}

/** A rank that prints `HOST 1`, `HOST 2`, … until `Dvm.open('enough')`, and then `HOST end COUNT`. */
export const COUNTING = `i=0; until [ -e enough ]; do
  seq -f "$RADIXRUN_HOST %.0f" $((i + 1)) $((i + 500)); i=$((i + 500)); sleep 0.02
done; echo "$RADIXRUN_HOST end $i"`;

/** Checks that no host's lines repeat or leave a gap, and gives the hosts that reached their end. */
export function checkCounting(output: string) {
  const counts = new Map<string, number>();
  const ended: string[] = [];
  for (const line of output.split('\n').slice(0, -1)) {
    const [host = '', word, total] = line.split(' ');
    const count = counts.get(host) ?? 0;
    if (word === 'end' && Number(total) === count) ended.push(host);
    else if (Number(word) === count + 1) counts.set(host, count + 1);
    else throw new Error(`"${line}" follows line ${count} of that host`);
  }
  return ended.sort();
}

/** Waits until each of these hosts has printed more. */
export function untilMoreFrom(job: Running, hosts: readonly string[]) {
  const from = job.stdout.length;
  return until(
    () => hosts.every((host) => job.stdout.includes(`${host} `, from)),
    () => `more output from ${hosts.join()}, after: ${job.stderr}`,
  );
}
