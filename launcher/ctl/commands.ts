import type { Command } from './command.ts';
import { ATTACH } from './dvm/attach.ts';
import { onDvm } from './dvm/command.ts';
import { EVENTS } from './dvm/events.ts';
import { GROW } from './dvm/grow.ts';
import { KILL, WAIT } from './dvm/jobs.ts';
import { LOGS } from './dvm/logs.ts';
import { METRICS } from './dvm/metrics.ts';
import { SHRINK } from './dvm/shrink.ts';
import { START } from './dvm/start.ts';
import { STATUS_COMMAND } from './dvm/status.ts';
import { STOP } from './dvm/stop.ts';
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
