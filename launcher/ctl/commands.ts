import type { Command } from './command.ts';
import { ATTACH } from './commands/attach.ts';
import { onDvm } from './commands/command.ts';
import { EVENTS } from './commands/events.ts';
import { GROW } from './commands/grow.ts';
import { KILL, WAIT } from './commands/jobs.ts';
import { LOGS } from './commands/logs.ts';
import { METRICS } from './commands/metrics.ts';
import { SHRINK } from './commands/shrink.ts';
import { START } from './commands/start.ts';
import { STATUS_COMMAND } from './commands/status.ts';
import { STOP } from './commands/stop.ts';
import { FENCE, GET, PUT } from './rank.ts';
import { SIM } from './sim.ts';

/** As the help lists them. */
export const SECTIONS: readonly { readonly title: string; readonly commands: readonly Command[] }[] = [
  {
    title: 'Daemons that stay (a DVM)',
    commands: [START, STATUS_COMMAND, EVENTS, LOGS, METRICS, GROW, SHRINK, ATTACH, WAIT, KILL, STOP].map(
      onDvm,
    ),
  },
  { title: 'Inside a job', commands: [FENCE, PUT, GET] },
  { title: 'The simulator', commands: [SIM] },
];

export const COMMANDS = SECTIONS.flatMap(({ commands }) => commands);
