export * from '../../lib/jobs/serving/protocol.ts'; // MOVED
