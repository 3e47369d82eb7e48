import type { JobHandle } from '../../../lib/jobs/client/handle.ts';
import { overlayOf } from '../../../lib/jobs/overlay-adapter.ts';
import type { JobService } from '../../../lib/jobs/service.ts';
import { LaunchServer } from '../../../lib/jobs/serving/launch-server.ts';
import type { SimDaemon } from '../../daemon.ts';
import type { JobServer } from '../programs/client.ts';
import { SIGNAL_NUMBERS } from './rank.ts';

/** Has a simulated launcher serve radixctl beside its job, as `--contact` does. */
export function withContact(launch: JobServer, daemon: SimDaemon, jobs: JobService): JobServer {
  const { process } = daemon;
  let job: JobHandle | undefined;
  const server = new LaunchServer({
    overlay: overlayOf(daemon, process),
    jobs,
    clock: {
      after: process.after.bind(process),
      defer: process.defer.bind(process),
      wallTimeMs: () => process.now(),
    },
    log: process.log,
    launcher: { host: 'launcher', pid: process.id, address: daemon.address },
    signalNumber: (name) => SIGNAL_NUMBERS[name],
    cancel: (signal, verdict) => job?.cancel({ signal, ...verdict }),
  });
  process.clientService = (connection) => server.accept(connection);
  void daemon.closed.then(() => server.close());
  return {
    ...launch,
    submit(token, spec, listener) {
      job = launch.submit(token, spec, {
        event: (event) => listener.event(event),
        output: async (chunks) => {
          await Promise.all([listener.output(chunks), server.output(chunks)]);
        },
      });
      job.result.then(
        (result) => server.end(result),
        () => {},
      );
      return job;
    },
  };
}
