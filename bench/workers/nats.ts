import { connect, type NatsConnection, StorageType } from 'nats';
import { expectThat } from '../harness/comparison.ts';
import { serve } from '../harness/worker.ts';
import { DeliveryCheck, meanMs, sendNumbered } from './traffic.ts';

let connection: NatsConnection;
let tally: DeliveryCheck;

const functions = {
  async connect(port: number, certificate?: string): Promise<void> {
    const tls = certificate ? { tls: { caFile: certificate } } : {};
    connection = await connect({ servers: `127.0.0.1:${port}`, noAsyncTraces: true, ...tls });
  },
  /** JetStream gets its fastest settings: a stream in memory, and a consumer that does not acknowledge. */
  async subscribe(): Promise<void> {
    connection.subscribe('numbered', { callback: (_, { data }) => tally.take(data) });
    connection.subscribe('ping', { callback: (_, message) => void message.respond(message.data) });
    const manager = await connection.jetstreamManager();
    await manager.streams.add({ name: 'kept', subjects: ['kept'], storage: StorageType.Memory });
    const consumer = await connection.jetstream().consumers.get('kept');
    await consumer.consume({ max_messages: 2000, callback: ({ data }) => tally.take(data) });
    await connection.flush();
  },
  expect(count: number, bytes: number): void {
    tally = new DeliveryCheck(count, bytes);
  },
  received: () => tally.finished,
  publish: (count: number, bytes: number) =>
    sendNumbered(
      { count, bytes, burst: 2000 },
      (message) => connection.publish('numbered', message),
      () => connection.flush(),
    ),
  publishKept(count: number, bytes: number): Promise<number> {
    const stream = connection.jetstream();
    return sendNumbered(
      { count, bytes, burst: 500 },
      (message) => stream.publish('kept', message),
      (acknowledgements) => Promise.all(acknowledgements as Promise<unknown>[]),
    );
  },
  roundTrip: (count: number) =>
    meanMs(count, async (nth) => {
      const message = Buffer.alloc(64, nth);
      expectThat(message.equals((await connection.request('ping', message)).data), 'the reply differs');
    }),
};

export type NatsWorker = typeof functions;
serve(functions);
