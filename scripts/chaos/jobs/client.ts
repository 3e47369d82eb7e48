// One real client of a chaos run's DVM. It reads its orders from standard input.
import { hostname } from 'node:os';
import { createInterface } from 'node:readline';
import { REAL_CLOCK } from '../../../daemon/runtime.ts';
import { dialerFor } from '../../../launcher/dvm-client/dialer.ts';
import { ClientProgram } from '../../../sim/jobs/programs/client.ts';
import { dvmServer } from '../../../sim/jobs/programs/servers.ts';
import type { JobOrderLine } from './orders.ts';
import { recorderTo } from './record.ts';

let program: ClientProgram | undefined;

function obey(line: JobOrderLine): void {
  if (line.type === 'signal') program?.signal(line.signal);
  if (line.type !== 'start') return;
  const dialer = dialerFor({ secret: line.secret, home: { name: hostname(), addresses: [] } });
  const connect = (): ReturnType<typeof dvmServer> => dvmServer(dialer, line.members);
  program = new ClientProgram(line.order, { clock: REAL_CLOCK, connect, record: recorderTo(line.file) });
}

createInterface({ input: process.stdin })
  .on('line', (line) => obey(JSON.parse(line)))
  .on('close', () => process.exit());
