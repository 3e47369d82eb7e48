export type { DvmDaemon as Site } from './server.ts'; // MOVED
