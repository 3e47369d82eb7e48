import { parsePorts } from '../../daemon/transport/endpoint.ts';
import { LaunchError } from '../errors.ts';

export function checkPorts(ports = '0'): string {
  if (parsePorts(ports)) return ports;
  throw new LaunchError(`--ports must look like 5000-5099,6000, not ${JSON.stringify(ports)}`);
}
