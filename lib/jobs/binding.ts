export * from './placement/binding.ts'; // MOVED
export * from './spec/placement.ts'; // MOVED
