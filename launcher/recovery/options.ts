export type { RecoveryOptions } from '../options/launch-options.ts'; // MOVED
