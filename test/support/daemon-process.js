// The other end of daemon-processes.ts: runs the functions that it is sent, with the built library.
import * as library from 'radixrun';

const context = { ...library };

process.on('message', ({ id, source, argument }) => {
  // oxlint-disable-next-line typescript/no-implied-eval
  const call = async () => new Function(`return ${source}`)()(context, argument);
  call().then(
    (value) => process.connected && process.send({ id, value }),
    ({ code, stack }) => process.connected && process.send({ id, error: { code, stack } }),
  );
});
