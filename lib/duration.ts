const MS_PER_UNIT = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;

/**
 * Reads seconds, a number with a unit (`500ms`, `30s`, `2m`, `1.5h`, `7d`), or prterun's `[[D:]H:]M:S`.
 * Returns undefined for any other text.
 */
export function durationMs(text: string): number | undefined {
  if (/^\d+(?::\d+){1,3}$/.test(text)) return clockMs(text);
  const [, amount, unit = 's'] = /^(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h|d)?$/.exec(text.toLowerCase()) ?? [];
  if (amount === undefined) return undefined;
  const ms = Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT];
  // Zero often means "no limit", so a short time must not round down to it.
  return ms > 0 ? Math.max(1, Math.round(ms)) : 0;
}

function clockMs(text: string): number {
  const [seconds = 0, minutes = 0, hours = 0, days = 0] = text.split(':').map(Number).reverse();
  return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
}

/** Writes a duration in the largest unit that divides it: `250ms`, `90s`, `2m`. */
export function formatDuration(ms: number): string {
  const [unit, unitMs] = Object.entries(MS_PER_UNIT).find(([, each]) => ms % each === 0) ?? ['ms', 1];
  return ms === 0 ? '0' : `${ms / unitMs}${unit}`;
}
