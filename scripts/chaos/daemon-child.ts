import { spawn } from 'node:child_process';
import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

const scratch = Buffer.alloc(1 << 20);

/** Follows a file of JSON lines as it grows. */
class Tail {
  #path;
  #offset = 0;
  #decoder = new StringDecoder();
  #unfinished = '';
  #isOver = false;

  constructor(path) {
    this.#path = path;
    writeFileSync(path, '');
  }

  *read(isLastTime) {
    if (this.#isOver) return;
    this.#isOver = isLastTime;
    const fd = openSync(this.#path, 'r');
    for (let bytes = scratch.length; bytes === scratch.length; this.#offset += bytes) {
      bytes = readSync(fd, scratch, 0, scratch.length, this.#offset);
      const lines = (this.#unfinished + this.#decoder.write(scratch.subarray(0, bytes))).split('\n');
      this.#unfinished = lines.pop();
      for (const line of lines) yield JSON.parse(line);
    }
    closeSync(fd);
  }
}

/** A daemon's process, and the files in which it writes what it sees. */
export class Player {
  isDoomed = false;
  #tails;
  #report;
  #pauses = 0;
  #hasEnded = false;

  constructor(program, file, { prefix, env }) {
    this.#tails = [new Tail(file), new Tail(`${file}.traffic`)];
    this.log = `${file}.log`;
    const log = openSync(this.log, 'a');
    const [command, ...args] = [...prefix, process.execPath, program, file];
    // In a session of its own, as a launched daemon is: Linux shares the CPU by session.
    this.child = spawn(command, args, {
      detached: true,
      env: { ...process.env, ...env },
      stdio: ['pipe', log, log],
    });
    closeSync(log);
    this.child.on('exit', () => (this.#hasEnded = true));
    this.ended = new Promise((resolve) =>
      this.child.on('exit', (status, signal) => resolve(status ?? signal)),
    );
    this.child.stdin.on('error', () => {}); // It may be dead.
  }

  play(part, report) {
    this.#report = report;
    this.tell(JSON.stringify(part));
  }

  tell(line) {
    this.child.stdin.write(`${line}\n`);
  }

  read({ trafficToo }) {
    for (const tail of this.#tails.slice(0, trafficToo ? 2 : 1)) {
      for (const [atMs, sight] of tail.read(this.#hasEnded)) this.#report(sight, atMs);
    }
  }

  pause() {
    if (this.#pauses++ === 0) this.child.kill('SIGSTOP');
    return () => --this.#pauses === 0 && this.child.kill('SIGCONT');
  }

  kill() {
    this.isDoomed = true;
    this.child.kill('SIGKILL');
  }
}
