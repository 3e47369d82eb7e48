// An agent's process as the carrier of a tunnel: its standard input, and its standard output from the report `tunnel` on.
import { BatchReader } from '../../../daemon/transport/length-prefix.ts';
import type { CarrierEnd, CarrierListener } from '../../../lib/tunnel/launcher-end.ts';
import { TUNNEL_LIMITS } from '../../../lib/tunnel/limits.ts';
import type { Carrier } from '../../../lib/tunnel/multiplexer.ts';
import { MAX_SEGMENT_BYTES } from '../../../lib/tunnel/segments.ts';
import type { Batch } from '../agent.ts';
import type { AgentCommand, AgentProcess } from '../shared/agent-process.ts';
import { parseReport } from '../shared/reports.ts';

export class ProcessCarrier implements Carrier {
  readonly process: AgentProcess;
  /** Undefined once the carrier is over. */
  listener: CarrierListener | undefined;

  constructor(
    spawn: Batch['spawn'],
    command: AgentCommand,
    onLine: (line: string) => void,
    onOpen?: () => void,
  ) {
    const reader = new BatchReader(
      {
        received: (segment) => this.listener?.received(segment),
        malformed: (reason) => this.end('broken', reason),
      },
      MAX_SEGMENT_BYTES,
    );
    const read = (chunk: Buffer): void => {
      this.listener?.heard();
      reader.take(chunk);
    };
    const openTunnel = (): typeof read => {
      onOpen?.();
      return read;
    };
    this.process = spawn({ ...command, openTunnel }, onLine);
  }

  send(segment: Uint8Array): void {
    this.process.sendBatch(segment);
  }

  close(): void {
    this.listener = undefined;
    this.process.end();
  }

  end(cause: CarrierEnd, detail: string): void {
    const { listener } = this;
    this.close();
    listener?.ended(cause, detail);
  }
}

/** Runs a login with daemon/tunnel/bridge.ts. `isDenial` is given all that it printed. */
export function bridgeCarrier(
  spawn: Batch['spawn'],
  command: AgentCommand,
  isDenial: (output: string) => boolean,
  listener: CarrierListener,
): Carrier {
  let lastLines: string[] = [];
  let hasStarted = false;
  const onLine = (line: string): void => {
    const report = parseReport(line);
    if (report === undefined) lastLines = [...lastLines.slice(-2), line];
    else if (report.state === 'vacant') carrier.end('vacant', 'its daemon has ended');
    else if (report.state === 'failed') carrier.end('broken', report.text);
    else if (report.state === 'started' && !hasStarted) {
      hasStarted = true;
      deadline.refresh();
    }
  };
  const carrier = new ProcessCarrier(spawn, command, onLine, () => {
    clearTimeout(deadline);
    carrier.listener?.opened();
  });
  carrier.listener = listener;
  const deadline = setTimeout(() => carrier.end('broken', 'it did not answer'), TUNNEL_LIMITS.reloginMs);
  void carrier.process.exited.then(({ description }) => {
    clearTimeout(deadline);
    const output = lastLines.join('\n').trim();
    carrier.end(!hasStarted && isDenial(output) ? 'denied' : 'broken', output || `the login ${description}`);
  });
  return carrier;
}
