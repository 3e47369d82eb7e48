export * from './spec/check.ts'; // MOVED
