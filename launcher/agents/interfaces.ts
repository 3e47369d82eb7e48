export { launcherHosts } from '../daemons/interfaces.ts'; // MOVED
