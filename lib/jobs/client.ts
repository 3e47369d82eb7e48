export * from './client/handle.ts'; // MOVED
