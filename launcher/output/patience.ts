export { OutputDeadline as Patience } from './deadline.ts'; // MOVED
