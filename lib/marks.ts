/** The recovery branches of the protocol. The simulator's tests fail unless every one is reached. */
export const MARKS = ['link-resumed'] as const;

export type Mark = (typeof MARKS)[number];
