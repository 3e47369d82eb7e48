// A DvmServer with no overlay, job service, socket or real timer behind it.

import { expect, vi } from 'vitest';
import { SILENT_LOG } from '../../daemon/runtime.ts';
import { initialState } from '../../lib/jobs/controller/state.ts';
import { fromDvmSchemas } from '../../lib/jobs/serving/from-dvm.ts';
import { DvmServer } from '../../lib/jobs/serving/server.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { deferred } from '../../lib/promises.ts';
import { conforms } from '../../lib/validation.ts';
import { Clock } from '../../sim/world/clock.ts';
import { specOn } from '../jobs/specs.ts';

export const NO_INPUT = { offset: 0, pieces: [], ended: true };

export const MACHINE = {
  pid: 1,
  describe: () => ({ cores: 2, memoryBytes: 2 ** 30, freeMemoryBytes: 2 ** 30, load: 0, cpus: [] }),
  usage: () => ({ residentBytes: 1, heapBytes: 1, openFiles: null, cpuSeconds: 0, uptimeSeconds: 0 }),
  logLines: () => ['a line'],
  signalNumber: (name: string) => ({ SIGKILL: 9, SIGTERM: 15 })[name],
};

export function sharedSpec(daemons = [1], detached = false) {
  const hosts = daemons.map((daemon) => `h${daemon}`);
  const sharing = {
    waits: true,
    detached,
    oversubscribe: false,
    hosts,
    takesNewHosts: false,
    placement: null,
  };
  return specOn(daemons, 1, {}, { sharing });
}

/** A client on a connection in memory. All that it hears must pass a real client's schema. */
export class MemoryClient {
  readonly heard = [];
  isDropped = false;
  readonly #session;

  constructor(server: DvmServer) {
    const drop = () => void (this.isDropped = true);
    const send = (bytes) => this.heard.push(decodePayload(bytes)) > 0;
    this.#session = server.accept({
      send,
      probeHost() {},
      close: drop,
      abort: drop,
      hungUp: true,
      remote: 'a test',
    });
  }

  say(message: object) {
    this.#session.received(encodePayload(message));
    return this;
  }

  hangUp() {
    this.#session.ended('broken', 'it hung up');
  }

  all(type: string) {
    expect(this.heard.filter((message) => !conforms(fromDvmSchemas().message, message))).toEqual([]);
    return this.heard.filter((message) => message.type === type);
  }
}

/** Daemon 0 of two. The other never answers, and of what is put into the job log only attachments are applied. */
export function loneServer() {
  const time = new Clock();
  const overlay = {
    self: { daemon: 0, incarnation: 1 },
    view: { epoch: 1, root: 0, members: [0, 1], failed: [] },
    radix: 2,
    strategyName: 'ack',
    silenceMs: 2000,
    repairBoundMs: 3000,
    outageMs: 30_000,
    closed: deferred().promise,
    incarnationOf: () => 1,
    addressOf: (daemon: number) => `h${daemon}:1`,
    parentOf: (daemon: number) => (daemon === 0 ? null : 0),
    isIsolated: () => false,
    onIsolation() {},
    onView() {},
    subscribe() {},
    send: async () => {},
    fence: (_, { signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject)),
    close: vi.fn(async () => {}),
  };
  /** What the server has submitted or attached to, in order. */
  const attachments = [];
  const attach = (listener, token) => {
    const effect = { type: 'attached', token, client: overlay.self };
    time.after(0, () => jobs.watcher.applied({ type: 'attach' }, [effect]));
    const handle = { result: deferred().promise, giveUp: vi.fn(async () => {}), suspend: async () => {} };
    attachments.push({ listener, handle });
    return { ...handle, resumeStdin() {}, endStdin() {} };
  };
  const jobs = {
    state: initialState(),
    timeMs: 0,
    client: {
      submit: (_, listener, token) => attach(listener, token),
      attach: (token, listener) => attach(listener, token),
    },
    put: vi.fn(async () => {}),
    confirm: vi.fn(async () => {}),
    watcher: undefined,
    watch: (watcher) => (jobs.watcher = watcher),
  };
  const clock = {
    after: (delayMs, run) => time.after(delayMs, run),
    defer: (run) => time.after(0, run),
    wallTimeMs: () => time.nowMs,
  };
  const server = new DvmServer({ overlay, jobs, clock, machine: MACHINE, log: SILENT_LOG }, { name: 'h0' });
  const pass = (ms: number) =>
    time.drive(new Promise((resolve) => time.after(ms, resolve)), { maxTimeMs: Infinity, maxEvents: 10_000 });
  return { overlay, jobs, attachments, pass, connect: () => new MemoryClient(server) };
}
