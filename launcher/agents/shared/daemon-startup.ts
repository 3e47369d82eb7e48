import { OLDEST_NODE } from '../../../daemon/launched/protocol.ts';
import { AGENT_LIMITS } from '../limits.ts';
import { adviceFor } from './advice.ts';
import type { AgentProcess } from './agent-process.ts';
import { parseReport, parseUpReport, type StartReport } from './reports.ts';
import type { DaemonRequest, StartFailureKind, StartResult } from './types.ts';

export interface StartupHooks {
  /** Gets each line that the daemon prints once it is up. */
  onOutput(line: string): void;
  /** The agent's advice on what a failed attempt printed. */
  adviceFor(output: string): string | undefined;
}

/** Follows the start of one daemon, from the request to its result, by reading what its host prints. */
export class DaemonStartup {
  readonly request: DaemonRequest;
  readonly result: Promise<StartResult>;
  /** The process of the latest attempt. */
  process: AgentProcess | undefined;
  /**
   * - `waiting`: nothing of ours runs on the host yet.
   * - `running`: the host runs the boot script or the daemon, which has not joined yet.
   * - `up`: the daemon has joined.
   * - `dropped`: it failed to start, or was given up later.
   */
  state: 'waiting' | 'running' | 'up' | 'dropped' = 'waiting';
  /** Whether a Node that will do has run on the host. */
  hasNode = false;
  /** What has been printed so far, without the reports. A failure quotes it. */
  output = '';
  /** What was printed by another way to the host, which has been given up. A failure quotes it first. */
  earlierOutput = '';
  /** A command with which the user can test the way to the host. The agent sets it, and a failure suggests it. */
  probe: string | undefined;
  /** Hears each report until there is a result. */
  onReport: ((report: StartReport) => void) | undefined;
  readonly #hooks: StartupHooks;
  #resolve!: (result: StartResult) => void;
  #deadline: NodeJS.Timeout | undefined;
  /**
   * The boot script reports `started` on both of its streams. Between the two reports, one stream may still bring
   * what the login printed, such as a banner.
   */
  #startedReports = 0;

  constructor(request: DaemonRequest, hooks: StartupHooks) {
    this.request = request;
    this.#hooks = hooks;
    this.result = new Promise((resolve) => (this.#resolve = resolve));
  }

  get settled(): boolean {
    return this.state === 'up' || this.state === 'dropped';
  }

  setTimeLimit(timeoutMs: number): void {
    clearTimeout(this.#deadline);
    if (timeoutMs === 0) return;
    const expire = (): void => {
      const what = this.state === 'running' ? 'its daemon did not join' : 'it did not answer';
      this.fail('timeout', `${what} within ${timeoutMs / 1000} s (--launch-timeout)`);
    };
    // The event loop polls once more first, because after Ctrl-Z the daemon's report may be waiting unread.
    this.#deadline = setTimeout(() => setImmediate(expire), timeoutMs);
  }

  /** For an agent that tries more than once. */
  beginAttempt(): void {
    this.state = 'waiting';
    this.output = '';
    this.#startedReports = 0;
  }

  readLine(line: string): void {
    if (this.state === 'dropped') return;
    if (this.state === 'up' && this.#startedReports !== 1) return this.#hooks.onOutput(line);
    const report = parseReport(line);
    if (report?.state === 'started') this.#startedReports++;
    if (this.state === 'up') return;
    const printed = report?.before ?? line;
    if (printed !== '' || report === undefined) {
      this.output = `${this.output}${printed}\n`.slice(-AGENT_LIMITS.maxOutputCharacters);
    }
    switch (report?.state) {
      case 'started':
        this.state = 'running';
        break;
      case 'node':
        this.hasNode = true;
        break;
      case 'no-node':
        return this.fail('no-node', `it has no Node.js ${OLDEST_NODE.major}.${OLDEST_NODE.minor} or later`);
      case 'no-code':
        return this.process?.sendRequestedInput();
      case 'failed':
        return this.fail('other', report.text);
      case 'up':
        return this.#succeed(report.text);
      default:
    }
    if (report) this.onReport?.(report);
  }

  /** Does nothing once there is a result. */
  fail(kind: StartFailureKind, cause: string): void {
    if (this.settled) return;
    const output = (this.earlierOutput + this.output).trimEnd();
    const text = `${output}\n${cause}`;
    const wasReached = this.state === 'running';
    const advice = adviceFor({
      kind,
      text,
      wasReached,
      probe: this.probe,
      agentAdvice: this.#hooks.adviceFor(text),
    });
    const message = [
      `cannot start a daemon on ${this.request.host.name}: ${cause}`,
      ...(output === '' ? [] : output.split('\n').map((line) => `  | ${line}`)),
      ...(advice === undefined ? [] : [`  ${advice}`]),
    ].join('\n');
    this.#settle('dropped', { state: 'failed', kind, message, output });
  }

  #succeed(report: string): void {
    const daemon = parseUpReport(report);
    if (daemon === undefined) return this.fail('other', `its report is garbled: ${JSON.stringify(report)}`);
    // What the daemon logged while it joined is mixed with what the login printed.
    const logged = this.output.split('\n').filter((line) => line.startsWith('{"level":'));
    this.output = '';
    this.#settle('up', { state: 'up', ...daemon });
    for (const line of logged) this.#hooks.onOutput(line);
  }

  #settle(state: 'up' | 'dropped', result: StartResult): void {
    clearTimeout(this.#deadline);
    this.process?.endInput();
    this.state = state;
    this.#resolve(result);
  }
}
