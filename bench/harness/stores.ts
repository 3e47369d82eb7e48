// Three servers of etcd or of JetStream on loopback, with their data in memory.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreWorker } from '../workers/stores.ts';
import { findProgram, scratch, start, stop } from './commands.ts';
import { upTo } from './comparison.ts';
import { Worker } from './worker.ts';

const ELECTION_LIMIT_MS = 30_000;

export interface PeerStore {
  readonly client: Worker<StoreWorker>;
  close(): void;
}

export async function freeAddresses(count: number): Promise<string[]> {
  const servers = upTo(count).map(() => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return addresses;
}

/** Undefined if the program is not installed. */
async function startStore(
  name: string,
  connect: 'connectEtcd' | 'connectJetStream',
  optionsOf: (index: number, client: string, peers: readonly string[]) => string[],
): Promise<PeerStore | undefined> {
  const program = findProgram(name);
  if (!program) return undefined;
  const addresses = await freeAddresses(6);
  const [clients, peers] = [addresses.slice(0, 3), addresses.slice(3)];
  const servers = clients.map((address, index) => start([program, ...optionsOf(index, address, peers)]));
  for (const server of servers) server.stderr?.resume();
  const client = new Worker<StoreWorker>('stores');
  const close = (): void => {
    client.kill();
    servers.forEach(stop);
  };
  for (const endMs = performance.now() + ELECTION_LIMIT_MS; ; await sleep(500)) {
    try {
      await client.call(connect, clients);
      return { client, close };
    } catch (error) {
      if (performance.now() < endMs) continue;
      close();
      throw error;
    }
  }
}

export function startEtcd(): Promise<PeerStore | undefined> {
  return startStore('etcd', 'connectEtcd', (index, client, peers) => [
    `--name=${index}`,
    `--data-dir=${scratch('/dev/shm')}`,
    `--listen-client-urls=http://${client}`,
    `--advertise-client-urls=http://${client}`,
    `--listen-peer-urls=http://${peers[index]}`,
    `--initial-advertise-peer-urls=http://${peers[index]}`,
    `--initial-cluster=${peers.map((peer, at) => `${at}=http://${peer}`).join()}`,
  ]);
}

export function startJetStream(): Promise<PeerStore | undefined> {
  return startStore('nats-server', 'connectJetStream', (index, client, peers) => [
    '--jetstream',
    `--name=${index}`,
    `--store_dir=${scratch('/dev/shm')}`,
    '--addr=127.0.0.1',
    `--port=${client.split(':')[1]}`,
    '--cluster_name=bench',
    `--cluster=nats://${peers[index]}`,
    `--routes=${peers.map((peer) => `nats://${peer}`).join()}`,
  ]);
}
