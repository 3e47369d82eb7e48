export { didYouMean, nearest } from '../../daemon/cli/nearest.ts'; // MOVED
