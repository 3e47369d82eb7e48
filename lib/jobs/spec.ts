export * from './spec/spec.ts'; // MOVED
export * from './spec/policy.ts'; // MOVED
export * from './host-report.ts'; // MOVED
