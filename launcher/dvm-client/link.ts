export type { LinkEnd } from './dvm-link.ts'; // MOVED
export { DvmDialer as Switchboard } from './dialer.ts'; // MOVED
