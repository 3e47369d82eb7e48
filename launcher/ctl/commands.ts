import type { Command } from './command.ts';
import { ATTACH } from './commands/attach.ts';
import { EVENTS } from './commands/events.ts';
import { FENCE } from './commands/fence.ts';
import { GET } from './commands/get.ts';
import { GROW } from './commands/grow.ts';
import { KILL } from './commands/kill.ts';
import { LOGS } from './commands/logs.ts';
import { METRICS } from './commands/metrics.ts';
import { PUT } from './commands/put.ts';
import { SHRINK } from './commands/shrink.ts';
import { SIM } from './commands/sim.ts';
import { START } from './commands/start.ts';
import { STATUS_COMMAND } from './commands/status.ts';
import { STOP } from './commands/stop.ts';
import { TEND } from './commands/tend.ts';
import { WAIT } from './commands/wait.ts';
import { onDvm } from './dvm.ts';

/** The list of commands, in the order of the help. The parser, the help and the completion all read it. */
export const SECTIONS: readonly { readonly title: string; readonly commands: readonly Command[] }[] = [
  {
    title: 'Daemons that stay (a DVM)',
    commands: [
      onDvm(START),
      onDvm(STATUS_COMMAND),
      onDvm(EVENTS),
      onDvm(LOGS),
      onDvm(METRICS),
      onDvm(GROW),
      onDvm(TEND),
      onDvm(SHRINK),
      onDvm(ATTACH),
      onDvm(WAIT),
      onDvm(KILL),
      onDvm(STOP),
    ],
  },
  { title: 'Inside a job', commands: [FENCE, PUT, GET] },
  { title: 'The simulator', commands: [SIM] },
];

export const COMMANDS = SECTIONS.flatMap(({ commands }) => commands);
