export { flagOf } from './cli/flag.ts'; // MOVED
