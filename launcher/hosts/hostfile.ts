export { readHostfile } from './sources/hostfile.ts'; // MOVED
