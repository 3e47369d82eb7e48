export { EventDeduplicator as SeenEvents } from './deduplicate.ts'; // MOVED
