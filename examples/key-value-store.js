// A key-value store with a full copy on each replica, and an HTTP port for local programs. Start each replica with
//   SECRET=… SEEDS=a:7000,b:7000,c:7000 node key-value-store.js
// and try: curl -X PUT -d blue localhost:8000/colour; curl localhost:8000/colour
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { joinCluster } from 'radixrun/cluster';

export async function openStore(cluster) {
  const entries = await cluster.replicate('store', {
    initial: () => new Map(),
    save: (map) => [...map],
    load: (pairs) => new Map(pairs),
    apply(map, { key, value, expected }) {
      if (expected !== undefined && (map.get(key) ?? null) !== expected) return false;
      map.set(key, value);
      return true;
    },
  });
  return {
    /** Sees every write that had finished anywhere before the call. A key that was never set is null. */
    get: (key) => entries.sync().then(() => entries.state.get(key) ?? null),
    set: (key, value) => entries.submit({ key, value }),
    /** Sets the key only if it still holds `expected`, and says whether it did. */
    compareAndSet: (key, expected, value) => entries.submit({ key, value, expected }),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { SECRET: secret, SEEDS = '', NAME: name, LISTEN: listen = '*:7000', HTTP_PORT = 8000 } = process.env;
  const cluster = await joinCluster({ secret, name, listen, seeds: SEEDS.split(',') });
  const store = await openStore(cluster);
  const answer = async (request) =>
    request.method === 'PUT' ? store.set(request.url, await text(request)) : store.get(request.url);
  const server = createServer((request, response) => {
    const end = (status, body) => response.writeHead(status, { 'content-type': 'text/plain' }).end(body);
    answer(request).then(
      (result) => (result === null ? end(404) : end(200, String(result))),
      (error) => end(503, error.message),
    );
  }).listen(HTTP_PORT, '127.0.0.1', () => console.log(`serving on port ${server.address().port}`));
  process.once('SIGTERM', () => void cluster.close());
  process.exit((await cluster.closed).error ? 1 : 0);
}
