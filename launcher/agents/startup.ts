import { REPORT_MARK, type ReportState } from '../../daemon/launched/protocol.ts';
import { adviceFor } from './advice.ts';
import { OLDEST_NODE } from './boot.ts';
import type { Carrier } from './carrier.ts';
import { AGENT_LIMITS } from './limits.ts';
import type { DaemonRequest, StarterOptions, StartFailureKind, StartResult } from './types.ts';

const REPORT = new RegExp(`${REPORT_MARK} (started|no-node|no-code|up|failed) ?(.*)$`);

export function parseReport(line: string): { state: ReportState; text: string; before: string } | undefined {
  const match = REPORT.exec(line);
  if (match === null) return undefined;
  return { state: match[1] as ReportState, text: match[2] ?? '', before: line.slice(0, match.index) };
}

/** One daemon, from the request for it to its result. */
export class Startup {
  readonly request: DaemonRequest;
  readonly result: Promise<StartResult>;
  carrier: Carrier | undefined;
  /** `running` means that the host runs our code. `dropped` is failed, or up once and now given up. */
  state: 'waiting' | 'running' | 'up' | 'dropped' = 'waiting';
  output = '';
  /** A command with which users can try the way to the host themselves. */
  probe: string | undefined;
  readonly #options: StarterOptions;
  #resolve!: (result: StartResult) => void;
  #deadline: NodeJS.Timeout | undefined;

  constructor(request: DaemonRequest, options: StarterOptions) {
    this.request = request;
    this.#options = options;
    this.result = new Promise((resolve) => (this.#resolve = resolve));
  }

  get settled(): boolean {
    return this.state === 'up' || this.state === 'dropped';
  }

  limitTo(timeoutMs: number): void {
    if (timeoutMs === 0) return;
    const expire = (): void => {
      const what = this.state === 'running' ? 'its daemon did not join' : 'it did not answer';
      this.fail('timeout', `${what} within ${timeoutMs / 1000} s (--launch-timeout)`);
    };
    // The verdict waits for one more poll: after Ctrl-Z, the report may be there unread.
    this.#deadline = setTimeout(() => setImmediate(expire), timeoutMs);
  }

  hear(line: string): void {
    if (this.state === 'dropped') return;
    if (this.state === 'up') return this.#options.onOutput?.(this.request, line);
    const report = parseReport(line);
    const printed = report?.before ?? line;
    if (printed !== '' || report === undefined) {
      this.output = `${this.output}${printed}\n`.slice(-AGENT_LIMITS.maxOutputCharacters);
    }
    switch (report?.state) {
      case 'started':
        this.state = 'running';
        break;
      case 'no-node':
        return this.fail('no-node', `it has no Node.js ${OLDEST_NODE} or later`);
      case 'no-code':
        return this.carrier?.sendRest();
      case 'failed':
        return this.fail('other', report.text);
      case 'up':
        return this.#succeed(report.text);
      case undefined:
    }
  }

  /** Does nothing once there is a result. */
  fail(kind: StartFailureKind, cause: string): void {
    if (this.settled) return;
    const output = this.output.trimEnd();
    const advice = adviceFor({ kind, text: `${output}\n${cause}`, probe: this.probe, state: this.state });
    const message = [
      `cannot start a daemon on ${this.request.host.name}: ${cause}`,
      ...(output === '' ? [] : output.split('\n').map((line) => `  | ${line}`)),
      ...(advice === undefined ? [] : [`  ${advice}`]),
    ].join('\n');
    this.#settle('dropped', { state: 'failed', kind, message, output });
  }

  #succeed(report: string): void {
    const [pid, address = ''] = report.split(' ');
    // What the daemon logged while it joined is mixed with what the login printed.
    const logged = this.output.split('\n').filter((line) => line.startsWith('{"level":'));
    this.output = '';
    this.#settle('up', { state: 'up', pid: Number(pid), address });
    for (const line of logged) this.hear(line);
  }

  #settle(state: 'up' | 'dropped', result: StartResult): void {
    clearTimeout(this.#deadline);
    this.carrier?.endInput();
    this.state = state;
    this.#resolve(result);
  }
}
