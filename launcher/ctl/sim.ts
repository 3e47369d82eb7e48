import { writeFile } from 'node:fs/promises';
import type { PlanOptions } from '../../sim/plan/draw.ts';
import { print } from '../cli/report.ts';
import { LaunchError, systemCause } from '../errors.ts';
import { readTextFile } from '../hosts/text-file.ts';
import { type Command, type Invocation, own } from './command.ts';

const DRAWING_OPTIONS = [
  own('seed', ['S'], 'Decides the whole history'),
  own('size', ['N'], 'Daemons at the start'),
  own('radix', ['K'], 'Children for each daemon in the tree'),
  own('strategy', ['NAME'], 'How messages survive a repair: ack or ring'),
  own('survivors', ['WHO'], 'Which side of a split goes on: majority or root'),
  own('faults', ['LIST'], 'The kinds of fault, such as kill,rejoin'),
  own('max-steps', ['N'], 'The most faults in the history'),
];

export const SIM: Command = {
  name: 'sim',
  operands: '',
  summary: 'Run one simulated history, check it and draw it',
  details: 'What is not given is drawn from the seed. The status is 1 if a guarantee was broken.',
  options: [
    ...DRAWING_OPTIONS,
    own('plan', ['JSON|FILE'], 'In place of those: a plan, as a failure prints it'),
    own('shrink', [], 'If the history fails, show the simplest one that fails alike'),
    own('trace', [], 'Print every call, frame and log line'),
    own('html', ['FILE'], 'Write a page that steps through the history'),
  ],
  run: simulate,
};

async function simulate({ given }: Invocation): Promise<number> {
  const written = writtenPlan(given);
  // It takes longer to load than most other commands take to run.
  const sim = await import('../../sim/replay.ts');
  const asked =
    written === undefined
      ? sim.drawPlan(Number(given.get('seed')), planOptions(given))
      : sim.parsePlan(written);
  const plan = given.has('shrink') ? await sim.shrinkFailure(asked) : asked;
  const trace = await sim.tracePlan(plan);
  const isBroken = trace.violations.length > 0;
  print('stdout', `${sim.describeTrace(trace, given.has('trace') ? trace.events : undefined)}\n`);
  if (isBroken) print('stdout', `Replay it with: ${sim.replayCommand(plan)}\n`);
  const page = given.get('html');
  if (page !== undefined) await writePage(page, sim.renderPage(trace));
  return isBroken ? 1 : 0;
}

/** Undefined if the plan is to be drawn from a seed. */
function writtenPlan(given: Invocation['given']): string | undefined {
  const plan = given.get('plan');
  if (plan === undefined) {
    if (given.has('seed')) return undefined;
    throw new LaunchError('sim needs --seed or --plan');
  }
  const drawing = DRAWING_OPTIONS.flatMap(({ names }) => names).find((name) => given.has(name));
  if (drawing) throw new LaunchError(`--plan decides everything: leave out --${drawing}`);
  return (/^\s*\{/.test(plan) ? plan : readTextFile(plan, 'plan')).trim();
}

/** The simulator checks the values. */
function planOptions(given: Invocation['given']): PlanOptions {
  const number = (name: string): number | undefined =>
    given.has(name) ? Number(given.get(name)) : undefined;
  return {
    size: number('size'),
    radix: number('radix'),
    strategy: given.get('strategy') as PlanOptions['strategy'],
    survivors: given.get('survivors') as PlanOptions['survivors'],
    faults: given.get('faults')?.split(',') as PlanOptions['faults'],
    maxSteps: number('max-steps'),
  };
}

function writePage(path: string, page: string): Promise<void> {
  return writeFile(path, page).catch((error: unknown) => {
    throw new LaunchError(`cannot write the page ${path}: ${systemCause(error)}`);
  });
}
