import { describe, expect, test } from 'vitest';
import { groupOf, mergeAlike } from '../../lib/jobs/inspection/grouping.ts';
import { INSPECTION_LIMITS } from '../../lib/jobs/inspection/limits.ts';
import { NO_PROCESS } from '../../lib/jobs/inspection/states.ts';
import { inRepository } from '../support/files.ts';
import { EventFile, runScript } from '../support/launcher.ts';

describe('ranks that are alike', () => {
  const groupsOf = (size: number, fields: (rank: number) => object) =>
    mergeAlike(
      Array.from({ length: size }, (_, rank) => {
        const host = `node${rank >> 3}`;
        const asleep = {
          ...NO_PROCESS,
          state: 'sleeping',
          cpuPercent: 0,
          pid: 1,
          sinceOutputMs: 0,
          lastLine: '',
        };
        return groupOf({ ...asleep, rank, host, attempt: 1, ...fields(rank) }, true);
      }),
    );

  test('the one in a thousand that is a step behind comes first, whatever else their lines hold', () => {
    const groups = groupsOf(1000, (rank) => ({
      lastLine: `12:00:${(rank % 50) + 10} node${rank >> 3} [rank${rank}] step ${rank === 617 ? 40 : 41} loss 0.${rank}`,
    }));
    expect(groups.map(({ ranks }) => ranks.length)).toEqual([1, 999]);
    expect(groups[0]).toMatchObject({ ranks: [617], hosts: ['node77'] });
  });

  test('where all lines differ, the rest still tells them apart', () => {
    const groups = groupsOf(10_000, (rank) => ({
      lastLine: `sample ${rank}`,
      cpuPercent: rank === 5 ? 99 : 1,
    }));
    expect(groups.length).toBeLessThan(INSPECTION_LIMITS.maxGroups);
    expect(groups[0]).toMatchObject({ ranks: [5], lastLine: null, cpuPercent: 99 });
  });
});

test('a silent job is reported and stopped with status 124', async () => {
  const events = new EventFile();
  const script = 'echo step 7; if [ $RADIXRUN_RANK = 2 ]; then echo odd; fi; exec sleep 100';
  const { status, stderr } = await runScript(
    `--local-hosts 2:2 --hang-timeout 2 --events ${events.path}`,
    script,
  );
  expect(status).toBe(124);
  expect(stderr).toContain('ranks 0-3 hang: no output and no heartbeat for 2s');
  expect(stderr).toMatch(
    /rank 2 on local2: sleeping, 0% CPU\n {4}last line: odd\n {2}ranks 0-1, 3 on local1, local2: sleeping.*\n {4}last line: step 7/,
  );
  expect(events.all('rank-exit').map(({ kind }) => kind)).toEqual(Array(4).fill('hung'));
});

test('a rank that stops beating is hung while others write, and starts again on the budget of restarts', async () => {
  const script = `cd $RADIXRUN_CACHE_DIR
    case $RADIXRUN_RANK.$RADIXRUN_ATTEMPT in
      0.1) until [ -e done ]; do echo working; sleep 0.1; done;;
      1.1) touch "$RADIXRUN_HEARTBEAT_FILE"; exec sleep 100;;
      1.2) touch done;;
    esac`;
  const { status, stderr } = await runScript(
    '-n 2 --oversubscribe --hang-timeout 2 --on-failure restart',
    script,
  );
  expect(stderr).toContain('rank 1 hangs: no heartbeat for 2s');
  expect(stderr).toMatch(/in the hang:\n {2}rank 1 on \S+: hung, sleeping/);
  expect(stderr).toMatch(/restarts +1 of 3\n +retries +0/);
  expect(status).toBe(0);
});

test('the report names the rank that others wait for in a fence', async () => {
  const program = `const { connect } = await import("${inRepository('dist/daemon/client/index.js')}");
    const job = await connect();
    await job.fence("first");
    if (job.rank !== 1) void job.fence("second");
    console.log("ready");
    setInterval(() => {}, 1000);`;
  // The shell writes for as long as Node takes to start.
  const script = `cd $RADIXRUN_CACHE_DIR; (until [ -s out$RADIXRUN_RANK ]; do echo starting; sleep 0.2; done) &
    exec ${process.execPath} --input-type module -e '${program}' >out$RADIXRUN_RANK`;
  const { status, stderr } = await runScript('--local-hosts 3 --hang-timeout 2', script);
  expect(stderr.match(/^.*not in the fence.*$/gm)).toEqual([expect.stringContaining('rank 1 on local2')]);
  expect(status).toBe(124);
});

test.each(['--timeout 2', '--rank-timeout 2'])(
  '%s reports the stacks before it stops the ranks',
  async (limit) => {
    const { status, stderr } = await runScript(
      `-n 2 --oversubscribe ${limit} --get-stack-traces`,
      'exec sleep 100',
    );
    expect(stderr).toMatch(
      /where the ranks are at .*time limit.*\n {2}ranks 0-1 on [^]*nanosleep[^]*past its time limit/,
    );
    expect(status).toBe(124);
  },
);
