export type Guarantee =
  | `G${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 11 | 12 | 13}`
  | `J${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8}`
  | `C${1 | 2 | 3 | 4 | 5 | 6}`;

export interface Violation {
  readonly guarantee: Guarantee;
  /** Names the check that failed. Shrinking keeps to the same rule. */
  readonly rule: string;
  readonly message: string;
}

export type Report = (guarantee: Guarantee, rule: string, message: string) => void;

export function firstOfEachRule(check: (report: Report) => void): Violation[] {
  const found = new Map<string, Violation>();
  check((guarantee, rule, message) => {
    if (!found.has(rule)) found.set(rule, { guarantee, rule, message });
  });
  return [...found.values()];
}

export function describeViolation({ guarantee, rule, message }: Violation): string {
  // What a user's own code does wrong breaks none of the overlay's guarantees.
  return `${rule.startsWith('application-') ? '' : `${guarantee} `}${rule}: ${message}`;
}
