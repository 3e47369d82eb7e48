// The supervisor for hosts that have only Node and /bin/sh. protocol.ts says what it does.
//
// Each rank has a shell as its parent, and a session of its own. Its descendants are found by their parents, by that
// session, and by a variable that they inherit.

import type { StdioOptions } from 'node:child_process';
import type { Socket } from 'node:net';
import { type Family, processTable } from './process-table.ts';
import type { Channel, Order } from './protocol.ts';
import { makePipes, shellStart } from './shell-keeper.ts';

interface Keeper {
  readonly id: string;
  readonly hasInput: boolean;
  readonly channels: Partial<Record<Channel, Socket>>;
  /** With /proc, descriptors that read the pipes for standard output and error, and one that writes that for input. */
  pipes: number[];
  family?: Family;
  phase: 'idle' | 'running' | 'exited' | 'empty';
  suspended?: boolean;
  endInput?: () => void;
}

type BlockableSocket = Socket & { _handle: { setBlocking(blocks: boolean): void } };

const PARTS = { processTable, shellStart, makePipes };

/** It runs from its own text, so it must refer to nothing outside itself. */
function supervise(parts: typeof PARTS, shell: string, hasProc: boolean): void {
  const { spawn } = process.getBuiltinModule('node:child_process');
  const events = process.getBuiltinModule('node:events');
  const fs = process.getBuiltinModule('node:fs');
  const { connect } = process.getBuiltinModule('node:net');
  const os = process.getBuiltinModule('node:os');
  const [TURN_MS, STILL_MS, PIPES_AT_ONCE, SIGNAL_BASE, LAST_SIGNAL] = [100, 1500, 12, 128, 64];
  const table = parts.processTable(hasProc);
  const keepers = new Map<string, Keeper>();
  let setup = { token: '', address: '', directories: [] as Buffer[], openFiles: 0 };
  const adopted = new Map<string, Buffer>();
  let lease = { stopAtMs: Infinity, killAtMs: Infinity };
  let [wasLapsed, hasExpired] = [false, false];
  let [lookedMs, sparedMs] = [0, 0];
  let timer: NodeJS.Timeout | undefined;
  let nextTurn: NodeJS.Immediate | undefined;
  /** What was asked for since the last turn, so that all share their searches for processes. */
  const due = { toggled: new Set<Keeper>(), kill: new Set<Keeper>(), end: new Map<Keeper, string>() };
  const others = new Map<Keeper, number>();
  let sparePipes = Promise.resolve<number[]>([]);

  const nowMs = (): number => os.uptime() * 1000;
  const isLive = ({ phase }: Keeper): boolean => phase === 'running' || phase === 'exited';
  const familiesOf = (some: Iterable<Keeper>): Family[] =>
    [...some].filter(isLive).map(({ family }) => family!);
  const tell = (keeper: Keeper, line: string): unknown => keeper.channels.control?.write(`${line}\n`);
  const openWriter = (pipe: number): number => fs.openSync(`/proc/self/fd/${pipe}`, fs.constants.O_WRONLY);
  const errnoOf = (error: unknown): number =>
    Math.abs((error as NodeJS.ErrnoException).errno ?? os.constants.errno.EAGAIN);

  function end(keeper: Keeper, cause: string): void {
    if (!due.end.has(keeper)) due.end.set(keeper, cause);
    turnIn(0);
  }

  async function takePipes(count: number): Promise<number[]> {
    let taken: number[] = [];
    sparePipes = sparePipes
      .catch((): number[] => [])
      .then(async (spare) => {
        if (spare.length < count) spare.push(...(await parts.makePipes(shell, PIPES_AT_ONCE)));
        taken = spare.splice(0, count);
        return spare;
      });
    await sparePipes;
    return taken;
  }

  async function prepare(keeper: Keeper, hasSocket: boolean): Promise<void> {
    const names: Channel[] = hasSocket ? ['socket'] : [];
    if (hasProc) keeper.pipes = await takePipes(keeper.hasInput ? 3 : 2);
    else names.push('stdout', 'stderr', ...(keeper.hasInput ? (['stdin'] as const) : []));
    const [, , inputReader] = keeper.pipes;
    if (inputReader !== undefined) {
      keeper.pipes[2] = openWriter(inputReader);
      fs.closeSync(inputReader);
      keeper.endInput = () => fs.closeSync(keeper.pipes.pop()!);
    }
    for (const name of [...names, 'control'] as const) {
      // Paused, so that this process reads nothing that is meant for the rank.
      const socket = connect(setup.address).pause();
      keeper.channels[name] = socket.on('error', () => {});
      await events.once(socket, 'connect');
      await new Promise((written) => socket.write(`${setup.token} ${keeper.id} ${name}\n`, written));
      // The rank shares the socket's flags, and expects it to block. Node has no public way to ask for that.
      if (name !== 'control' && name !== 'stdin') (socket as BlockableSocket)._handle.setBlocking(true);
    }
    let text = '';
    for await (const part of keeper.channels.control!.setEncoding('latin1')) {
      const bodyAt = (text += part).indexOf('\n') + 1;
      if (bodyAt === 0 || text.length - bodyAt < Number(text.slice(0, bodyAt))) continue;
      start(keeper, text.slice(bodyAt));
      text = '';
    }
  }

  /** The rank's standard input, output and error. Descriptors among them are the caller's to close. */
  function openStreams(keeper: Keeper, mergesOutput: boolean): (number | Socket | 'pipe')[] {
    const { pipes, channels } = keeper;
    const [stdout, stderr] = hasProc
      ? [0, mergesOutput ? 0 : 1].map((index) => openWriter(pipes[index]!))
      : [channels.stdout, mergesOutput ? channels.stdout : channels.stderr];
    return [channels.stdin ? 'pipe' : fs.openSync('/dev/null', 'r'), stdout!, stderr!];
  }

  function start(keeper: Keeper, order: string): void {
    const { channels, pipes } = keeper;
    const place = (index: number): string =>
      hasProc ? `/proc/${process.pid}/fd/${pipes[index]}` : 'channel';
    const inputPath = hasProc && keeper.hasInput ? place(2) : undefined;
    const { stopAtMs, mergesOutput, mark, script } = parts.shellStart(order, setup.openFiles, inputPath);
    if (nowMs() >= stopAtMs) return void tell(keeper, 'held');
    const streams = openStreams(keeper, mergesOutput);
    const stdio: StdioOptions = ['pipe', 'pipe', 'ignore', channels.socket ?? 'ignore', ...streams];
    // By the name sh, bash behaves as POSIX says.
    const child = spawn(shell, [], { argv0: 'sh', env: {}, detached: true, stdio });
    for (const stream of streams) if (typeof stream === 'number') fs.closeSync(stream);
    for (const name of ['socket', 'stdout', 'stderr'] as const) channels[name]?.destroy();
    child.on('error', (error) => end(keeper, `${errnoOf(error)}`));
    const root = child.pid;
    if (root === undefined) return;
    keeper.phase = 'running';
    keeper.family = { root, mark };
    child.stdin!.on('error', () => {}).end(script, 'latin1');
    if (channels.stdin) {
      const [from, to] = [channels.stdin, child.stdio[4] as Socket];
      from.pipe(
        to.on('error', () => from.destroy()),
        { end: false },
      );
      keeper.endInput = () => (from.readableEnded ? to.end() : from.on('end', () => to.end()));
    }
    const places = [keeper.hasInput ? place(2) : '-', place(0), mergesOutput ? '-' : place(1)].join(' ');
    let printed = '';
    child.stdout!.on('data', (bytes) => {
      if (printed === '')
        tell(keeper, `started ${Number.parseInt(`${bytes}`, 10)} ${root} ${root} ${places}`);
      printed += bytes;
    });
    // Its exit comes first, or the end of what it printed.
    let pending = 2;
    const finished = (): void => {
      if (--pending > 0) return;
      const signal = child.signalCode;
      const status = signal
        ? SIGNAL_BASE + os.constants.signals[signal]
        : Number(printed.split('\n')[1] || NaN);
      if (printed === '' || Number.isNaN(status)) return end(keeper, `${os.constants.errno.EAGAIN}`);
      // A shell gives the same number for a signal as for an exit with 128 more.
      const isSignal = status > SIGNAL_BASE && status <= SIGNAL_BASE + LAST_SIGNAL;
      tell(keeper, `exited ${isSignal ? status - SIGNAL_BASE : status << 8}`);
      keeper.phase = 'exited';
      turnIn(0);
    };
    child.on('exit', finished).stdout!.on('close', finished);
    turnIn(0);
  }

  /**
   * The next lease may come before a turn has seen this one end. So a SIGCONT that is held back counts as a lapse, and
   * that lease makes up for it.
   */
  function mayContinue(): boolean {
    const isValid = nowMs() < lease.stopAtMs;
    wasLapsed ||= !isValid;
    return isValid;
  }

  function obey(verb: Order[0], id = '', ...words: string[]): void {
    const [first = 0, second = 0, third = 0] = words.map(Number);
    if (verb === 'setup') {
      const [address, ...directories] = words
        .slice(0, 2)
        .flatMap((word) => word.split(',').map((hex) => Buffer.from(hex, 'hex')));
      setup = { token: id, address: address!.toString(), directories, openFiles: third };
    } else if (verb === 'lease') [lease, hasExpired] = [{ stopAtMs: Number(id), killAtMs: first }, false];
    else if (verb === 'adopt') adopted.set(id, Buffer.from(id, 'hex'));
    else if (verb === 'disown') adopted.delete(id);
    else if (verb === 'keeper') {
      const made: Keeper = { id, hasInput: first === 1, channels: {}, pipes: [], phase: 'idle' };
      keepers.set(id, made);
      prepare(made, second === 1).then(
        () => end(made, '0'),
        (error: unknown) => end(made, `${errnoOf(error)}`),
      );
    }
    const keeper = keepers.get(id);
    if (!keeper || verb === 'lease') return;
    if (verb === 'signal' && isLive(keeper)) {
      if (second !== os.constants.signals.SIGCONT || mayContinue()) table.signal(-first, second);
    } else if (verb === 'signal-others') others.set(keeper, second);
    else if (verb === 'end-input') keeper.endInput?.();
    else if (verb === 'kill') due.kill.add(keeper);
    else if (verb === 'end') end(keeper, 'killed');
    else if (verb === 'suspend' || verb === 'resume') {
      keeper.suspended = verb === 'suspend';
      due.toggled.add(keeper);
    }
  }

  function keepLease(): void {
    const live = [...keepers.values()].filter(isLive);
    const isLapsed = nowMs() >= lease.stopAtMs;
    // If this process has stood still, so may all others have, and the daemon gets its time to be back in touch.
    if (isLapsed && nowMs() - lookedMs > STILL_MS) sparedMs = nowMs() + lease.killAtMs - lease.stopAtMs;
    lookedMs = nowMs();
    // At every turn, because something else may continue the ranks.
    if (isLapsed) table.freeze(familiesOf(live));
    else if (wasLapsed) for (const keeper of live) due.toggled.add(keeper);
    wasLapsed = isLapsed;
    if (hasExpired || nowMs() < Math.max(lease.killAtMs, sparedMs)) return;
    hasExpired = true;
    for (const keeper of live) end(keeper, 'lease');
  }

  function carryOut(): void {
    table.destroy(familiesOf(new Set([...due.kill, ...due.end.keys()])));
    for (const [keeper, cause] of due.end) {
      if (!keepers.delete(keeper.id)) continue;
      keeper.phase = 'empty';
      for (const socket of Object.values(keeper.channels)) socket.destroy();
      for (const pipe of keeper.pipes) fs.closeSync(pipe);
      process.stdout.write(`ended ${keeper.id} ${cause}\n`);
    }
    const signals = [...others].filter(([keeper]) => isLive(keeper));
    table.find(signals.map(([{ family }]) => family!)).forEach((members, index) => {
      const [{ family }, signal] = signals[index]!;
      for (const { pid, group } of members) if (group !== family!.root) table.signal(pid, signal);
    });
    table.freeze(familiesOf([...due.toggled].filter(({ suspended }) => suspended)));
    const resumed = table.find(familiesOf([...due.toggled].filter(({ suspended }) => !suspended))).flat();
    if (resumed.length > 0 && mayContinue())
      for (const { pid } of resumed.reverse()) table.signal(pid, 'SIGCONT');
    for (const orders of [others, ...Object.values(due)]) orders.clear();
  }

  function turn(): void {
    keepLease();
    carryOut();
    nextTurn = undefined;
    const exited = [...keepers.values()].filter(({ phase }) => phase === 'exited');
    // A search can miss a process that forks and exits under it, so a second one must agree.
    const emptyOf = (some: Keeper[]): Keeper[] => {
      const found = table.find(familiesOf(some));
      return some.filter((_, index) => found[index]!.length === 0);
    };
    for (const keeper of emptyOf(emptyOf(exited))) {
      keeper.phase = 'empty';
      tell(keeper, 'empty 1');
    }
    // The wait is short, because it does not count time for which the machine is suspended.
    const leftMs = lease.stopAtMs - nowMs();
    if (keepers.size > 0) turnIn(leftMs > 0 ? Math.min(leftMs, TURN_MS) : TURN_MS);
  }

  /** `setImmediate` lets a lease that has arrived be read first. */
  function turnIn(delayMs: number): void {
    clearTimeout(timer);
    if (delayMs > 0) timer = setTimeout(turnIn, delayMs, 0);
    else nextTurn ??= setImmediate(turn);
  }

  function removeTree(path: Buffer): void {
    if (!fs.lstatSync(path).isDirectory()) return fs.unlinkSync(path);
    fs.chmodSync(path, 0o700);
    for (const name of fs.readdirSync(path, 'buffer'))
      removeTree(Buffer.concat([path, Buffer.from('/'), name]));
    fs.rmdirSync(path);
  }

  /** A process that has been killed may still finish a write, so the removal is tried for a second. */
  function finish(triesLeft: number): void {
    table.destroy(familiesOf(keepers.values()));
    try {
      for (const path of [...adopted.values(), ...setup.directories]) {
        const found = fs.lstatSync(path, { throwIfNoEntry: false });
        if (found?.uid === process.geteuid?.()) removeTree(path);
      }
    } catch {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, TURN_MS);
      if (triesLeft > 0) finish(triesLeft - 1);
    }
    process.exit();
  }

  process.title = 'radix-supervisor';
  // A scheduler signals every process of a job.
  for (const name of ['HUP', 'QUIT', 'ALRM', 'XCPU']) process.on(`SIG${name}`, () => {});
  for (const name of ['INT', 'TERM', 'USR1', 'USR2'])
    process.on(`SIG${name}`, () => process.stdout.write(`signalled ${name}\n`));
  process.on('SIGCONT', () => turnIn(0));
  process.stdout.on('error', () => {}).write('ready\n');
  let unfinished = '';
  process.stdin.on('error', () => {}).on('close', () => finish(10));
  process.stdin.setEncoding('latin1').on('data', (text: string) => {
    const lines = (unfinished + text).split('\n');
    unfinished = lines.pop()!;
    for (const line of lines) obey(...(line.split(' ') as [Order[0], ...string[]]));
    turnIn(0);
  });
}

/** For `node -e`. */
export function nodeSupervisor(shell: string, hasProc: boolean): string {
  const parts = Object.entries(PARTS).map(([name, part]) => `${name}:${part.toString()}`);
  return `(${supervise.toString()})({${parts.join()}},${JSON.stringify(shell)},${hasProc})`;
}
