// Jobs that are not on a DVM, and that radixctl reaches by a contact file of their own.
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DVM_LIMITS } from '../../lib/jobs/serving/limits.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { commandLine, scriptLine, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { isAlive, Running, start } from '../support/processes.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';
import { radixctl } from './dvm.ts';

const UNTIL_GO = 'until [ -e go ]; do sleep 0.05; done';

/** A user in a folder of their own, with a list of jobs of their own. */
function newUser(startProcess = start) {
  const cwd = scratchDir();
  const options = { cwd, env: { XDG_STATE_HOME: join(cwd, 'state') } };
  const ctlLine = (line: string) => [process.execPath, radixctl, ...line.split(' ')];
  const startCtl = (line: string) => startProcess(ctlLine(line), options);
  const ctl = (line: string) => startCtl(line).finished;
  const status = async (line = '') => JSON.parse((await ctl(`status --json --ranks${line}`)).stdout);
  onTestFinished(async () => {
    await new Running(ctlLine('kill 1'), options).finished;
  });
  return {
    cwd,
    options,
    ctl,
    startCtl,
    launch: (words: string, script: string) => startProcess(scriptLine(words, script), options),
    touch: (name: string) => writeFileSync(join(cwd, name), ''),
    /** The status, once all ranks have a process of this attempt or a later one. */
    running: (attempt = 1) =>
      until(async () => {
        const now = await status();
        const states = now.jobs[0].rankStates;
        return states.every(({ pid }) => pid) && states.some((each) => each.attempt >= attempt) && now;
      }, 'the ranks to run'),
  };
}

const untilGone = (pids: number[]) => until(() => !pids.some(isAlive), 'the daemons to end');

describe('a launcher with --contact', () => {
  test('shows its ranks and output to others, and leaves its result', async () => {
    const user = newUser();
    const script = `echo $RADIXRUN_RANK $$; touch "$RADIXRUN_HEARTBEAT_FILE"; ${UNTIL_GO}; echo last; exit $RADIXRUN_RANK`;
    const job = user.launch('--local-hosts 2 --contact job --on-failure continue', script);
    await until(() => sortedLines(job.stdout).length === 2, 'both ranks');
    const { jobs } = await user.running();
    expect(jobs[0].rankStates.map(({ rank, pid }) => `${rank} ${pid}`)).toEqual(sortedLines(job.stdout));
    expect(jobs[0].rankStates[1]).toMatchObject({
      host: 'local2',
      attempt: 1,
      sinceOutputMs: expect.any(Number),
    });
    expect((await user.ctl('status --ranks')).stdout).toMatch(
      /LAST BEAT\n1 +0 +local1 +\d+ +1 .* ago +\d+s ago\n/,
    );
    expect((await user.launch('--contact job', 'true').finished).stderr).toContain(
      'the job in job is running',
    );
    expect((await user.launch('--dvm job', 'true').finished).stderr).toContain(
      'of one job, and not of a DVM',
    );

    const attached = user.startCtl('attach 1');
    await until(() => attached.stdout === job.stdout, 'the backlog');
    user.touch('go');
    expect(await attached.finished).toMatchObject({ status: 1, stdout: (await job.finished).stdout });
    expect(await user.ctl('attach 1 --dvm job')).toMatchObject({ status: 1, stdout: job.stdout });
    expect(await user.ctl('wait 2 --dvm job')).toMatchObject({ status: 125 });

    const next = user.launch('-n 1 --contact job', 'echo up; exec sleep 100');
    await until(() => next.stdout, 'the next job');
    expect((await user.ctl('kill 1 --signal INT')).status).toBe(0);
    expect(await next.finished).toMatchObject({
      status: 130,
      stderr: expect.stringContaining('radixctl kill'),
    });
    expect((await user.ctl('wait 1 --dvm job')).status).toBe(130);
  });

  test("is not the default while the user's DVM runs, and says so if it was killed", async () => {
    const user = newUser();
    const job = user.launch('-n 1 --contact job', 'echo up; exec sleep 100');
    await until(() => job.stdout, 'the job');
    await user.ctl('start --local-hosts 1');
    const { stdout } = await user.ctl('status');
    await user.ctl('stop');
    expect(stdout).toMatch(/^DVM/);
    job.child.kill('SIGKILL');
    await job.finished;
    expect(await user.ctl('wait 1')).toMatchObject({
      status: 125,
      stderr: expect.stringContaining('no result'),
    });
  });
});

describe('--detach without a DVM', () => {
  test('recovers with no launcher, has its hosts write all output, and ends its daemons', async () => {
    const user = newUser();
    const bytes = 2 * DVM_LIMITS.backlogBytes;
    const script = `${UNTIL_GO}; yes | head -c ${bytes}`;
    const ran = await user.launch('--detach --local-hosts 2 --on-failure restart --output dir=out', script)
      .finished;
    expect(ran).toMatchObject({
      status: 0,
      stdout: '1\n',
      stderr: expect.stringContaining('contact file is'),
    });
    process.kill((await user.running()).hosts[2].pid, 'SIGKILL');
    const { hosts } = await user.running(2);
    user.touch('go');
    await untilGone(hosts.map(({ pid }) => pid));

    expect(JSON.parse((await user.ctl('wait 1 --json')).stdout)).toMatchObject({
      status: 0,
      restartsUsed: 1,
    });
    const folder = join(user.cwd, 'out', readdirSync(join(user.cwd, 'out'))[0]!);
    for (const name of ['rank.0/stdout', 'rank.1/stdout.attempt2'])
      expect(readFileSync(join(folder, name)).length).toBe(bytes);
    expect((await user.ctl('attach 1')).stderr).toContain('dropped from its backlog');
  });

  test('keeps its result for a client, if its daemons have no way to the contact file', async () => {
    const user = newUser();
    await user.launch('--detach --local-hosts 1 --contact job', `${UNTIL_GO}; echo done; exit 7`).finished;
    const { hosts } = await user.running();
    renameSync(join(user.cwd, 'job'), join(user.cwd, 'moved'));
    user.touch('go');
    expect((await user.ctl('wait 1 --dvm moved')).status).toBe(7);
    await untilGone(hosts.map(({ pid }) => pid));
    expect(await user.ctl('attach 1 --dvm moved')).toMatchObject({ status: 7, stdout: 'done\n' });
    await user.ctl('stop --dvm moved');
    expect(readdirSync(user.cwd).filter((name) => name.startsWith('moved'))).toEqual([]);
  });

  test('is no success if a host cannot write the output, and leaves nothing if it cannot start', async () => {
    const user = newUser();
    user.touch('plain');
    await user.launch('--detach -n 1 --output dir=plain/out', 'echo lost').finished;
    const cause = expect.stringContaining('cannot write the output');
    expect(await user.ctl('wait 1')).toMatchObject({ status: 123, stderr: cause });
    expect((await user.launch('--detach --local-hosts 1 -n 2 --contact job', 'true').finished).status).toBe(
      125,
    );
    expect(existsSync(join(user.cwd, 'job'))).toBe(false);
  });

  test('shows afterwards where it hung, or what it raised', async () => {
    const [hung, raised] = [newUser(), newUser()];
    await Promise.all([
      hung.launch('--detach -n 1 --contact job --hang-timeout 0.2', 'exec sleep 600').finished,
      raised.launch(
        '--detach -n 1 --contact job',
        `echo '{"message":"KeyError"}' >$TORCHELASTIC_ERROR_FILE; exit 1`,
      ).finished,
    ]);
    await until(() => existsSync(join(hung.cwd, 'job.result')), 'the result');
    expect((await hung.ctl('attach --dvm job 1')).stderr).toMatch(
      /in the hang:\n +rank 0 on .*\n.*\n.* hung: /,
    );
    expect((await raised.ctl('wait --dvm job 1')).stderr).toMatch(/status 1\n.*traceback +KeyError\n$/s);
  });

  test('shows afterwards the exception that was raised first, although another rank exited sooner', async () => {
    const user = newUser();
    const raise = (name: string) => `echo '{"message":"${name}"}' >$TORCHELASTIC_ERROR_FILE`;
    await user.launch(
      '--detach --local-hosts 2 --contact job',
      `if [ $RANK = 1 ]; then ${raise('KeyError')}; touch -t 200001010000 $TORCHELASTIC_ERROR_FILE go; exec sleep 600; fi
       ${UNTIL_GO}; ${raise('ConnectionError')}; exit 1`,
    ).finished;
    expect((await user.ctl('wait --dvm job 1')).stderr).toMatch(
      /cause +rank 1 on local2 raised.*traceback +KeyError\n$/s,
    );
  });

  test('lists afterwards the tasks that failed for good', async () => {
    const user = newUser();
    writeFileSync(join(user.cwd, 'list'), '[ $RADIXRUN_ATTEMPT = 2 ]\nexit 3\ntrue\nexit 4\n');
    const options =
      '--detach --local-hosts 1:1 --contact job --tasks list --retries 1 --retry-on 1 --backoff 0';
    await start(commandLine(options), user.options).finished;
    for (const command of ['wait', 'attach'])
      expect(await user.ctl(`${command} --dvm job 1`)).toMatchObject({
        status: 3,
        stderr: `radixctl: task 2 on local1 exited with status 3
  failed       task 2 on local1 exited with status 3: exit 3
               task 4 on local1 exited with status 4: exit 4
  tasks        2 of 4 done
`,
      });
  });

  test('a result of format 1 still opens', async () => {
    const user = newUser();
    mkdirSync(join(user.cwd, 'old'));
    const contact = readFileSync(inRepository('test/formats/contact-1-job.json'));
    writeFileSync(join(user.cwd, 'old/job'), contact, { mode: 0o600 });
    copyFileSync(inRepository('test/formats/result-1.json'), join(user.cwd, 'old/job.result'));
    const { status, stdout } = await user.ctl('attach 1 --dvm old/job');
    expect([status, sortedLines(stdout)]).toEqual([0, ['hi 0 1', 'hi 1 1', 'hi 1 2']]);
    copyFileSync(inRepository('test/formats/result-1-hang.json'), join(user.cwd, 'old/job.result'));
    expect(await user.ctl('attach 1 --dvm old/job')).toMatchObject({
      status: 124,
      stderr: expect.stringContaining('ranks 0-1 on local1, local2: sleeping, 0% CPU\n    last line: step 7'),
    });
  });
});

describeWith([needs.sshd], 'a detached job on ssh hosts', () => {
  const net = useTestnet(4);

  test.each(['node2,node3,node4', 'node2'])('on %s outlives the machine that started it', async (hosts) => {
    const user = newUser((argv, options) => net.start(argv, options));
    const keepalive = '--keepalive-time 1 --keepalive-interval 0.5 --keepalive-probes 4';
    const line = scriptLine(`--detach --host ${hosts} ${keepalive} --contact job`, `${UNTIL_GO}; hostname`);
    expect(await net.startOn('node1', line, user.options).finished).toMatchObject({ status: 0, stderr: '' });
    await net.crash('node1');
    user.touch('go');
    await net.untilClean(hosts.split(','));
    expect((await user.ctl('wait 1 --dvm job')).status).toBe(0);
    await net.boot('node1');
  });
});
