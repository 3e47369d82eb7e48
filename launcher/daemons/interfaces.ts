// Chooses the network interfaces of this machine through which daemons on other hosts join.
import { BlockList, isIP } from 'node:net';
import { type MachineAddress, machineAddresses } from '../../daemon/transport/addresses.ts';
import { LaunchError } from '../errors.ts';

/** Each pattern is the name of a network interface, which may hold `*`, or a subnet. */
export interface InterfaceChoice {
  readonly includeInterfaces?: readonly string[] | undefined;
  readonly excludeInterfaces?: readonly string[] | undefined;
}

const LOOPBACK: MachineAddress = { device: 'lo', host: '127.0.0.1', family: 'IPv4' };

function matcher(pattern: string): (address: MachineAddress) => boolean {
  const [network = '', bits] = pattern.split(/\/(.*)/);
  const version = isIP(network);
  if (version === 0 && bits === undefined) {
    const name = new RegExp(`^${pattern.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`);
    return ({ device }) => name.test(device);
  }
  const maxBits = version === 4 ? 32 : 128;
  if (version === 0 || !/^\d+$/.test(bits ?? '0') || Number(bits) > maxBits) {
    throw new LaunchError(`${JSON.stringify(pattern)} is neither an interface nor a subnet like 10.1.0.0/16`);
  }
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(bits ?? maxBits), version === 4 ? 'ipv4' : 'ipv6');
  return ({ host, family }) => subnet.check(host, family === 'IPv4' ? 'ipv4' : 'ipv6');
}

/** This machine's addresses that hosts may try, the likeliest first. */
export function launcherHosts(
  { includeInterfaces = [], excludeInterfaces = [] }: InterfaceChoice,
  addresses: readonly MachineAddress[] = machineAddresses(),
): string[] {
  const included = includeInterfaces.map(matcher);
  const excluded = excludeInterfaces.map(matcher);
  // Loopback serves when it is asked for, or when this machine has no network at all.
  const usable = included.length > 0 || addresses.length === 0 ? [...addresses, LOOPBACK] : addresses;
  const hosts = usable
    .filter((address) => included.length === 0 || included.some((matches) => matches(address)))
    .filter((address) => !excluded.some((matches) => matches(address)))
    .map(({ host }) => host);
  if (hosts.length > 0) return hosts;
  const known = usable.map(({ device, host }) => `${device} (${host})`).join(', ');
  throw new LaunchError(`the choice of interfaces leaves none; this machine has ${known}`);
}
