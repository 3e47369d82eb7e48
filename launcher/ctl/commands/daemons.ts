export { reachOf } from '../start-daemons.ts'; // MOVED
