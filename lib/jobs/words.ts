export * from './text.ts'; // MOVED
