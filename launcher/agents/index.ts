export { startError } from './failures.ts';
export { createStarter } from './starter.ts';
export type * from './types.ts';
