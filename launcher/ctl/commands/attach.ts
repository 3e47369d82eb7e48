import type { StoredJob } from '../../../daemon/dvm/result-file.ts';
import type { JobResult, OutputChunk } from '../../../lib/jobs/events.ts';
import { type JobReader, readJob } from '../../../lib/jobs/remote/reader.ts';
import { resultWithoutJob } from '../../../lib/jobs/result.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { deferred } from '../../../lib/promises.ts';
import { OUTPUT_FORMAT_FLAGS } from '../../cli/flags/output.ts';
import { newsText } from '../../cli/job-news.ts';
import { print } from '../../cli/report.ts';
import type { LocatedClient } from '../../dvm-client/located-client.ts';
import { JobOutput } from '../../output/job-output.ts';
import { outputFailed } from '../../run/end-reasons.ts';
import { formatEvent } from '../../run/event-log.ts';
import { standardSinks } from '../../stdio/open-sinks.ts';
import { releaseDaemons, withAnyJob } from '../any-job.ts';
import { type Command, type Invocation, say } from '../command.ts';
import { endWith, jobOf } from '../jobs.ts';
import type { AttachEvent } from '../json.ts';

export const ATTACH: Command = {
  name: 'attach',
  operands: 'JOB',
  summary: "Show a job's output, and exit with its status",
  details: `It begins with the job's backlog, and says if that has dropped anything. From then on
nothing is dropped, so a slow reader slows the job. Ctrl-C leaves the job running.`,
  flags: OUTPUT_FORMAT_FLAGS,
  run: attach,
};

/** Prints a job's output and events, as text or as JSON. */
interface JobPrinter extends JobReader {
  /** Resolves to the exit status. */
  end(result: JobResult): Promise<number>;
}

function attach(invocation: Invocation): Promise<number> {
  const job = jobOf(invocation);
  const unwritable = deferred<JobResult>();
  const printerFor = (size: number): JobPrinter =>
    invocation.json ? jsonPrinter() : textPrinter(invocation, job, size, unwritable.resolve);
  let begun: JobPrinter | undefined;
  return withAnyJob(invocation, job, {
    async live(dvm: LocatedClient) {
      const { token, size } = await dvm.call({ type: 'find', job });
      begun = printerFor(size);
      const read = readJob(dvm, token, begun).then((result) =>
        releaseDaemons(dvm, result).then(() => result),
      );
      return begun.end(await Promise.race([read, unwritable.promise]));
    },
    ended: (stored) => (begun ? begun.end(stored.result) : replay(printerFor(stored.result.size), stored)),
  });
}

async function replay(printer: JobPrinter, { result, backlog, report }: StoredJob): Promise<number> {
  if (!backlog || backlog.lacksStart) printer.dropped(null);
  if (backlog?.droppedBytes) printer.dropped(backlog.droppedBytes);
  await printer.output(backlog?.chunks ?? []);
  if (report) printer.event(report);
  return printer.end(result);
}

/** `giveUp` is called when output cannot be written. The job goes on without this reader. */
function textPrinter(
  invocation: Invocation,
  job: number,
  size: number,
  giveUp: (result: JobResult) => void,
): JobPrinter {
  let failure: Error | undefined;
  const output = new JobOutput(invocation.options, (error) => {
    failure = error;
    giveUp({ ...resultWithoutJob(outputFailed(error)), job });
  });
  output.modeFor(size);
  output.begin(job);
  return {
    event(event) {
      switch (event.type) {
        case 'warning':
          return say(`warning: ${event.message}`);
        case 'host-lost':
          return say(`the job lost ${event.host}, with ${counted(event.ranks.length, 'rank')}`);
        case 'hang':
        case 'state-report':
        case 'regrow':
        case 'waiting':
          return say(newsText(event, 'rank'));
        default:
      }
    },
    output: (chunks) => output.write(chunks),
    dropped: (bytes) =>
      say(
        bytes === null
          ? "the job's earlier output is no longer kept, and was dropped"
          : `${counted(bytes, 'byte')} of the job's earlier output were dropped from its backlog`,
      ),
    async end(result) {
      await output.finish();
      return endWith(invocation, { ...result, ...(failure && outputFailed(failure)) });
    },
  };
}

function jsonPrinter(): JobPrinter {
  const line = (event: AttachEvent): void => print('stdout', formatEvent(event, Date.now()));
  /** A character can be split between two chunks of a stream. */
  const decoders = new Map<string, InstanceType<typeof TextDecoder>>();
  const textOf = ({ rank, attempt, stream, bytes, last }: OutputChunk): string => {
    const key = `${rank} ${attempt} ${stream}`;
    const decoder = decoders.get(key) ?? new TextDecoder('utf-8', { ignoreBOM: true });
    if (last) decoders.delete(key);
    else decoders.set(key, decoder);
    return decoder.decode(bytes, { stream: !last });
  };
  return {
    event: line,
    output(chunks) {
      for (const chunk of chunks) {
        const { rank, attempt, stream, host } = chunk;
        const text = textOf(chunk);
        if (text !== '') line({ type: 'output', rank, attempt, stream, host, text });
      }
      return standardSinks().stdout.room();
    },
    dropped: (bytes) => line({ type: 'dropped', bytes }),
    async end(result) {
      line({ type: 'job-end', ...result });
      return result.status;
    },
  };
}
