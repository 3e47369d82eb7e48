import { machine, type } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { systemCause } from '../../errors.ts';
import type { Input } from '../shared/agent-process.ts';
import type { DaemonStartup } from '../shared/daemon-startup.ts';
import type { DaemonRequest, StartFailure, StartResult } from '../shared/types.ts';
import { SYSTEM_LABEL } from './cache.ts';
import { CANNOT_KEEP, CANNOT_RUN, ownNodeParcel, type Parcel } from './parcel.ts';

/** A host has this much of the Node that it is being sent. */
export type OnSending = (request: DaemonRequest, bytes: number, totalBytes: number) => void;

export interface NodeSenderDeps {
  /** With a parcel, the host keeps that and starts no daemon. */
  start(requests: readonly DaemonRequest[], parcel?: Input): DaemonStartup[];
  readonly onSending: OnSending | undefined;
  /** How long a sending may stand still. 0 is no limit. */
  readonly timeoutMs: number;
}

const ELSE_INSTALL = 'install Node.js there and, if it is not on PATH, give --remote-node.';

const ADVICE: readonly [string, string][] = [
  [CANNOT_KEEP, `It needs gzip, and room in ~/.cache or $XDG_CACHE_HOME. Otherwise ${ELSE_INSTALL}`],
  [
    CANNOT_RUN,
    'If a library is missing or too old, start radixrun with a Node from https://nodejs.org, which needs only ' +
      `the C and C++ libraries. If the cache is mounted noexec, set XDG_CACHE_HOME there. Otherwise ${ELSE_INSTALL}`,
  ],
];

function withLine(failure: StartFailure, line: string | undefined): StartFailure {
  return line === undefined ? failure : { ...failure, message: `${failure.message}\n  ${line}` };
}

/**
 * Sends this process's Node to those hosts of one launch that have none, and starts their daemons again. Hosts often
 * share a home directory, so one gets it first, and the others only if they still find none.
 */
export class NodeSender {
  readonly #deps: NodeSenderDeps;
  #first: Promise<unknown> | undefined;
  /** The hosts that start again in the next turn, so that an agent that can start them together does. */
  #next: { readonly requests: DaemonRequest[]; readonly startups: Promise<DaemonStartup[]> } | undefined;

  constructor(deps: NodeSenderDeps) {
    this.#deps = deps;
  }

  /** `lack` is the failure of a host without Node. */
  async startAnyway(request: DaemonRequest, lack: StartFailure): Promise<StartResult> {
    const line = lack.output.split('\n').findLast((each) => each.startsWith(SYSTEM_LABEL));
    const [theirs, own] = [line?.slice(SYSTEM_LABEL.length), `${type()} ${machine()}`];
    if (!theirs) return lack;
    if (theirs !== own) return withLine(lack, `This machine's Node was not sent, since it is for ${own}.`);
    if (this.#first !== undefined) {
      await this.#first;
      const result = await this.#startAgain(request);
      if (result.state === 'up' || result.kind !== 'no-node') return result;
    }
    const sending = this.#send(request, lack);
    this.#first ??= sending;
    return (await sending) ?? this.#startAgain(request);
  }

  async #startAgain(request: DaemonRequest): Promise<StartResult> {
    if (this.#next === undefined) {
      const requests: DaemonRequest[] = [];
      const startups = nextTurn().then(() => {
        this.#next = undefined;
        return this.#deps.start(requests);
      });
      this.#next = { requests, startups };
    }
    const index = this.#next.requests.push(request) - 1;
    return ((await this.#next.startups)[index] as DaemonStartup).result;
  }

  /** Resolves to undefined once the host has a Node. */
  async #send(request: DaemonRequest, lack: StartFailure): Promise<StartResult | undefined> {
    let parcel: Parcel;
    try {
      parcel = await ownNodeParcel();
    } catch (error) {
      return withLine(lack, `This machine's Node cannot be sent: ${systemCause(error)}.`);
    }
    const [startup] = this.#deps.start([request], parcel.input) as [DaemonStartup];
    this.#follow(startup, parcel.sizeBytes);
    const result = await startup.result;
    if (startup.hasNode) {
      this.#deps.onSending?.(request, parcel.sizeBytes, parcel.sizeBytes);
      return undefined;
    }
    if (result.state === 'up') return result;
    return withLine(result, ADVICE.find(([cause]) => result.message.includes(cause))?.[1]);
  }

  /** On a slow link the sending may take longer than the launch timeout, which then applies to each step forward. */
  #follow(startup: DaemonStartup, totalBytes: number): void {
    const { timeoutMs, onSending } = this.#deps;
    let mostBytes = -1;
    let stall: NodeJS.Timeout | undefined;
    const giveUp = (): void =>
      startup.fail(
        'other',
        `the Node that it was being sent stood still for ${timeoutMs / 1000} s (--launch-timeout)`,
      );
    startup.onReport = ({ state, text }) => {
      if (state === 'node') return startup.fail('cancelled', 'it has a Node now');
      if (state !== 'receiving' || !(Number(text) > mostBytes)) return;
      mostBytes = Number(text);
      startup.setTimeLimit(0);
      clearTimeout(stall);
      const bytes = mostBytes;
      // The event loop polls once more first, because after Ctrl-Z a report may be waiting unread.
      if (timeoutMs > 0)
        stall = setTimeout(() => setImmediate(() => bytes < mostBytes || giveUp()), timeoutMs);
      if (mostBytes < totalBytes) onSending?.(startup.request, mostBytes, totalBytes);
    };
    void startup.result.then(() => clearTimeout(stall));
  }
}
