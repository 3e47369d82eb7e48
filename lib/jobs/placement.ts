export * from './placement/placement.ts'; // MOVED
export * from './spec/placement.ts'; // MOVED
