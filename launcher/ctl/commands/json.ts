export type { RadixctlJson } from '../json.ts'; // MOVED
