// A daemon's machine in a process that a test can kill. It runs one rank, prints its output, and never ends its input.
// Each line of its own input is the time that a new lease lasts.
import { createInterface } from 'node:readline';
import { RealMachine } from '../../dist/daemon/jobs/machine.js';
import { REAL_CLOCK, SILENT_LOG } from '../../dist/daemon/runtime.js';

const { tools, spec, launch, uid } = JSON.parse(process.argv[2]);
if (uid) process.setuid(uid);
const machine = new RealMachine({ address: async () => '127.0.0.1', log: SILENT_LOG, extensions: [], tools });
const listener = {
  started() {},
  output: (_, bytes) => process.stdout.write(bytes),
  exited() {},
  closed() {},
};
machine.open({ id: 1, host: 'h1', spec, warn() {} }).start(launch, listener);
for await (const line of createInterface(process.stdin))
  machine.lease({ stopAtMs: REAL_CLOCK.now() + Number(line), killAtMs: Infinity });
