import { writeFile } from 'node:fs/promises';
import type { Argv, InferredOptionTypes } from 'yargs';
import { messageOf } from '../../lib/errors.ts';
import type { PlanOptions } from '../../sim/plan/draw.ts';
import { readTextFile } from '../hosts/text-file.ts';

const DRAWN = ['seed', 'size', 'radix', 'strategy', 'survivors', 'faults', 'max-steps'];

const OPTIONS = {
  seed: { type: 'number', requiresArg: true, describe: 'Decides the whole history' },
  size: { type: 'number', requiresArg: true, describe: 'Daemons at the start' },
  radix: { type: 'number', requiresArg: true, describe: 'Children of each daemon' },
  strategy: { choices: ['ack', 'ring'], describe: 'How sends are made reliable' },
  survivors: { choices: ['majority', 'root'], describe: 'Which side of a split goes on' },
  faults: { type: 'string', requiresArg: true, describe: 'The kinds of fault, such as kill,rejoin' },
  'max-steps': { type: 'number', requiresArg: true, describe: 'The most faults in the history' },
  plan: {
    type: 'string',
    requiresArg: true,
    conflicts: DRAWN,
    describe: 'A plan in JSON, as a failure prints it, or a file that holds one',
  },
  shrink: { type: 'boolean', describe: 'If the history fails, show the simplest one that fails alike' },
  trace: { type: 'boolean', describe: 'Print every call, frame and log line' },
  html: { type: 'string', requiresArg: true, describe: 'Write a page that steps through the history' },
} as const;

export function simCommand(parser: Argv): Argv {
  return parser.command(
    'sim',
    'Run one simulated history, check it and draw it',
    (command) => command.options(OPTIONS).epilogue('What is not given is drawn from the seed.'),
    (args) => runSim(args),
  );
}

function planText(argument: string): string {
  return (/^\s*\{/.test(argument) ? argument : readTextFile(argument, 'plan')).trim();
}

async function runSim(args: InferredOptionTypes<typeof OPTIONS>): Promise<void> {
  const { seed, size, radix, strategy, survivors } = args;
  if (seed === undefined && args.plan === undefined) throw new Error('sim needs --seed or --plan');
  const sim = await import('../../sim/replay.ts');
  const faults = args.faults?.split(',') as PlanOptions['faults'];
  const given =
    args.plan === undefined
      ? sim.drawPlan(seed!, { size, radix, strategy, survivors, faults, maxSteps: args['max-steps'] })
      : sim.parsePlan(planText(args.plan));
  const plan = args.shrink ? await sim.shrinkFailure(given) : given;
  const trace = await sim.tracePlan(plan);
  process.stdout.write(`${sim.describeTrace(trace, args.trace ? trace.events : undefined)}\n`);
  if (trace.violations.length > 0) {
    process.stdout.write(`Replay it with: ${sim.replayCommand(plan)}\n`);
    process.exitCode = 1;
  }
  if (args.html === undefined) return;
  await writeFile(args.html, sim.renderPage(trace)).catch((error: unknown) => {
    throw new Error(`cannot write the page: ${messageOf(error)}`);
  });
}
