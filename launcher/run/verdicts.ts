export { outputFailed } from './end-reasons.ts'; // MOVED
