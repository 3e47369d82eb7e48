import { writeFile } from 'node:fs/promises';
import { longFlagOf } from '../../../daemon/cli/flag.ts';
import { type Kind, parseNumber, SWITCH, TEXT } from '../../../daemon/cli/kinds.ts';
import type { OptionTable, Values } from '../../../daemon/cli/option.ts';
import { RADIX, STRATEGY, SURVIVORS } from '../../../daemon/cli/shared-options.ts';
import * as v from '../../../lib/valibot.ts';
import { print } from '../../cli/report.ts';
import { LaunchError, systemCause } from '../../errors.ts';
import { readTextFile } from '../../hosts/text-file.ts';
import type { Command, Invocation } from '../command.ts';
import { loadSimulator, type PlanOptions } from '../sim.ts';

/** The simulator knows the bounds of its numbers, so it is the one to refuse them, NaN included. */
const PLAN_NUMBER: Kind<number> = {
  schema: v.union([v.number(), v.nan()]),
  placeholder: 'N',
  parse: parseNumber,
};

/** None has a default, because what is not given is drawn from the seed. */
const DRAWING_OPTIONS = {
  seed: { names: ['seed'], kind: PLAN_NUMBER, placeholder: 'S', help: 'Decides the whole history' },
  jobs: { names: ['jobs'], kind: SWITCH, help: 'A history of jobs, with their ranks and clients' },
  size: { names: ['size'], kind: PLAN_NUMBER, help: 'Daemons at the start' },
  radix: { ...RADIX, default: undefined },
  strategy: { ...STRATEGY, default: undefined },
  survivors: { ...SURVIVORS, default: undefined },
  faults: {
    names: ['faults'],
    kind: TEXT,
    placeholder: 'LIST',
    help: 'The kinds of fault, such as kill,rejoin',
  },
  maxSteps: { names: ['max-steps'], kind: PLAN_NUMBER, help: 'The most faults in the history' },
} satisfies OptionTable;

const OPTIONS = {
  ...DRAWING_OPTIONS,
  plan: {
    names: ['plan'],
    kind: TEXT,
    placeholder: 'JSON|FILE',
    help: 'In place of those: a plan, as a failure prints it',
  },
  shrink: {
    names: ['shrink'],
    kind: SWITCH,
    help: 'If the history fails, show the simplest one that fails alike',
  },
  trace: { names: ['trace'], kind: SWITCH, help: 'Print every call, frame and log line' },
  html: {
    names: ['html'],
    kind: TEXT,
    placeholder: 'FILE',
    help: 'Write a page that steps through the history',
  },
} satisfies OptionTable;

export const SIM: Command<typeof OPTIONS> = {
  name: 'sim',
  operands: '',
  summary: 'Run one simulated history, check it and draw it',
  details: 'What is not given is drawn from the seed. The status is 1 if a guarantee was broken.',
  options: OPTIONS,
  run: simulate,
};

async function simulate({ values }: Invocation<typeof OPTIONS>): Promise<number> {
  const source = planTextOrSeed(values);
  const sim = await loadSimulator();
  const draw = values.jobs ? sim.drawJobPlan : sim.drawPlan;
  const asked = typeof source === 'string' ? sim.parsePlan(source) : draw(source, planOptions(values));
  const plan = values.shrink ? await sim.shrinkFailure(asked) : asked;
  const trace = await sim.tracePlan(plan);
  const isBroken = trace.violations.length > 0;
  print('stdout', `${sim.describeTrace(trace, values.trace ? trace.events : undefined)}\n`);
  if (isBroken) print('stdout', `Replay it with: ${sim.replayCommand(plan)}\n`);
  if (values.html !== undefined) await writePage(values.html, sim.renderPage(trace));
  return isBroken ? 1 : 0;
}

function planTextOrSeed(values: Values<typeof OPTIONS>): string | number {
  const { plan, seed } = values;
  if (plan === undefined) {
    if (seed === undefined) throw new LaunchError('sim needs --seed or --plan');
    return seed;
  }
  const [, drawing] = Object.entries(DRAWING_OPTIONS).find(([name]) => name in values) ?? [];
  if (drawing) throw new LaunchError(`--plan decides everything: leave out ${longFlagOf(drawing)}`);
  return (/^\s*\{/.test(plan) ? plan : readTextFile(plan, 'plan')).trim();
}

function planOptions({
  size,
  radix,
  strategy,
  survivors,
  faults,
  maxSteps,
}: Values<typeof OPTIONS>): PlanOptions {
  // The simulator checks the kinds of fault.
  return { size, radix, strategy, survivors, faults: faults?.split(',') as PlanOptions['faults'], maxSteps };
}

function writePage(path: string, page: string): Promise<void> {
  return writeFile(path, page).catch((error: unknown) => {
    throw new LaunchError(`cannot write the page ${path}: ${systemCause(error)}`);
  });
}
