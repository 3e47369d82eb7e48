// Clients of the replicated stores that a cluster is compared with. Each talks to its store's leader.
import { type ClientHttp2Session, connect as connectHttp2 } from 'node:http2';
import { connect, type KV, StorageType } from 'nats';
import { serve } from '../harness/worker.ts';
import { callRate, nthPut } from './traffic.ts';

const PUT = {
  ':method': 'POST',
  ':path': '/etcdserverpb.KV/Put',
  'content-type': 'application/grpc',
  te: 'trailers',
};

let put: (key: string, value: Buffer) => Promise<unknown>;

/** One gRPC call, with none of a client library's cost. The key and the value are each under 128 bytes. */
function putInEtcd(session: ClientHttp2Session, key: string, value: Buffer): Promise<void> {
  const message = Buffer.concat([
    Buffer.of(0x0a, key.length),
    Buffer.from(key),
    Buffer.of(0x12, value.length),
    value,
  ]);
  return new Promise((resolve, reject) => {
    session
      .request(PUT)
      .on('trailers', (trailers) => trailers['grpc-status'] === '0' && resolve())
      .on('error', reject)
      .on('close', () => reject(new Error('etcd refused a put')))
      .resume()
      .end(Buffer.concat([Buffer.of(0, 0, 0, 0, message.length), message]));
  });
}

const functions = {
  async connectEtcd(addresses: string[]): Promise<void> {
    for (const address of addresses) {
      const response = await fetch(`http://${address}/v3/maintenance/status`, { method: 'POST', body: '{}' });
      const { header, leader } = (await response.json()) as { header: { member_id: string }; leader: string };
      if (header.member_id !== leader) continue;
      const session = connectHttp2(`http://${address}`);
      put = (key, value) => putInEtcd(session, key, value);
      return;
    }
    throw new Error('etcd has no leader');
  },
  /** Each server is named by its index among the addresses. */
  async connectJetStream(addresses: string[]): Promise<void> {
    const open = async (index: number): Promise<KV> => {
      const connection = await connect({ servers: addresses[index] as string, noAsyncTraces: true });
      return connection.jetstream().views.kv('store', { replicas: 3, storage: StorageType.Memory });
    };
    const { streamInfo } = await (await open(0)).status();
    const store = await open(Number(streamInfo.cluster?.leader));
    put = (key, value) => store.put(key, value);
  },
  putRate: (count: number, atOnce: number) =>
    callRate(count, atOnce, (nth) => {
      const { key, value } = nthPut(nth);
      return put(key, value);
    }),
};

export type StoreWorker = typeof functions;
serve(functions);
