import { type AddressInfo, createServer } from 'node:net';

const REMEMBERED = 256;
const recent: number[] = [];

function anyFreePort(): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).on('error', reject);
    server.listen({ port: 0, exclusive: true }, () => {
      const { port } = server.address() as AddressInfo;
      server.close(() => resolve(port));
    });
  });
}

/**
 * Avoids ports that were given lately: a starting job may not have bound its own yet, and an old attempt may
 * still dial one.
 */
export async function freshPort(): Promise<number> {
  let port = await anyFreePort();
  for (let tries = 0; tries < 8 && recent.includes(port); tries++) port = await anyFreePort();
  if (recent.push(port) > REMEMBERED) recent.shift();
  return port;
}
