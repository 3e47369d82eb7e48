export { standardSinks as standardOutlets } from './open-sinks.ts'; // MOVED
