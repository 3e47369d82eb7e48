const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;

/** Reads seconds, or a number with a unit: `500ms`, `30s`, `2m`, `1.5h`, `7d`. Undefined if it is neither. */
export function durationMs(text: string): number | undefined {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h|d)?$/.exec(text.toLowerCase()) ?? [];
  if (amount === undefined) return undefined;
  const ms = Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT];
  // Zero often means "no limit", so a short time must not round down to it.
  return ms > 0 ? Math.max(1, Math.round(ms)) : 0;
}
