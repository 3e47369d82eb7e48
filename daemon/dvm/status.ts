export { currentRoster as rosterOf } from './server.ts'; // MOVED
