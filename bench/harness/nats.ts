import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import type { NatsWorker } from '../workers/nats.ts';
import { findProgram, run, scratch, start, stop } from './commands.ts';
import { Worker } from './worker.ts';

export interface Nats {
  readonly sender: Worker<NatsWorker>;
  readonly receiver: Worker<NatsWorker>;
  close(): void;
}

async function makeCertificate(): Promise<{ certificate: string; key: string }> {
  const folder = scratch();
  const [certificate, key] = [join(folder, 'certificate.pem'), join(folder, 'key.pem')];
  const kind = ['-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes'];
  const names = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  await run(['openssl', 'req', ...kind, ...names, '-out', certificate, '-keyout', key]);
  return { certificate, key };
}

function portOf(server: ChildProcess): Promise<number> {
  let log = '';
  return new Promise((resolve, reject) => {
    server.once('exit', () => reject(new Error(`nats-server ended: ${log}`)));
    server.stderr?.on('data', (chunk) => {
      const [, found] =
        /client connections on 127\.0\.0\.1:(\d+)[\s\S]*Server is ready/.exec((log += chunk)) ?? [];
      if (found) resolve(Number(found));
    });
  });
}

/** A server on loopback, with two clients. Undefined if NATS is not installed. */
export async function startNats({ hasTls }: { hasTls: boolean }): Promise<Nats | undefined> {
  const program = findProgram('nats-server');
  if (!program) return undefined;
  const tls = hasTls ? await makeCertificate() : undefined;
  const options = ['--addr', '127.0.0.1', '--port', '-1', '--jetstream', '--store_dir', scratch()];
  const server = start([
    program,
    ...options,
    ...(tls ? ['--tls', '--tlscert', tls.certificate, '--tlskey', tls.key] : []),
  ]);
  const port = await portOf(server);
  const [sender, receiver] = [new Worker<NatsWorker>('nats'), new Worker<NatsWorker>('nats')];
  await Promise.all([sender, receiver].map((client) => client.call('connect', port, tls?.certificate)));
  await receiver.call('subscribe');
  return {
    sender,
    receiver,
    close() {
      sender.kill();
      receiver.kill();
      stop(server);
    },
  };
}
