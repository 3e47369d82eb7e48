import { OverlayError } from '../lib/errors.ts';

/** Refuses a bad argument by its name. */
export function need(condition: unknown, name: string, what: string): asserts condition {
  if (!condition) throw new OverlayError('BAD_ARGUMENT', `${name} must be ${what}`);
}

export function needInteger(value: unknown, name: string, least: number, most: number): void {
  const isInRange = Number.isInteger(value) && (value as number) >= least && (value as number) <= most;
  need(isInRange, name, `an integer from ${least} to ${most}`);
}

export function needNumber(value: unknown, name: string, least: number, most: number): void {
  need(
    typeof value === 'number' && value >= least && value <= most,
    name,
    `a number from ${least} to ${most}`,
  );
}

export function needOneOf(value: unknown, name: string, choices: readonly unknown[]): void {
  need(choices.includes(value), name, `one of ${choices.join(', ')}, not ${JSON.stringify(value)}`);
}

export function needSeed(seed: unknown): void {
  needInteger(seed, 'seed', 0, 2 ** 32 - 1);
}
