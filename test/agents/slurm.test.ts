import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { radixctl } from '../dvm/dvm.ts';
import { LIBRARIES, useCompiler } from '../mpi/libraries.ts';
import { radixrun, scratchDir } from '../support/files.ts';
import { DAEMON_PID, EventFile } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

const configuration = (folder: string) => `
ClusterName=test
SlurmctldHost=node0
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SlurmdTimeout=10
# Only backfill starts a heterogeneous job, and by default it runs every 30 s.
SchedulerParameters=bf_interval=1
StateSaveLocation=${folder}
SlurmdSpoolDir=${folder}/%n
SlurmctldPidFile=${folder}/controller.pid
SlurmdPidFile=${folder}/%n.pid
SlurmctldLogFile=${folder}/controller.log
SlurmdLogFile=${folder}/%n.log
GresTypes=gpu
NodeName=node[1-4] CPUs=2 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
`;

describeWith([needs.sshd, needs.slurm], 'in a Slurm allocation', () => {
  const net = useTestnet(4);
  const folder = `${net.dir}/slurm`;
  const env = { SLURM_CONF: `${folder}/slurm.conf` };
  const slurm = (host: string, script: string) =>
    net.shell(host, `export SLURM_CONF=${env.SLURM_CONF}; ${script}`);
  const allocated = (request: string, args: string[], options = {}) =>
    net.start(['salloc', '--quiet', '--no-kill', ...request.split(' '), radixrun, ...args], {
      env,
      ...options,
    });
  const sorted = (text: string) => text.trimEnd().split('\n').sort();
  const untilClean = () => net.untilClean(undefined, /\bslurm(ctld|d|scriptd) *$/);

  beforeAll(async () => {
    mkdirSync(folder);
    writeFileSync(env.SLURM_CONF, configuration(folder));
    writeFileSync(`${folder}/cgroup.conf`, 'CgroupPlugin=cgroup/v1\n');
    writeFileSync(`${folder}/gres.conf`, `Name=gpu File=${folder}/gpu[0-3]\n`);
    // Slurm takes any device for a GPU. These are /dev/null.
    await slurm('node0', `for n in 0 1 2 3; do mknod ${folder}/gpu$n c 1 3; done; slurmctld`);
    await Promise.all(net.hosts.map((host) => slurm(host, 'slurmd')));
  });

  // A node on which the last job is still completing would not be allocated.
  beforeEach(async () => {
    await until(
      async () => (await slurm('node0', 'sinfo -h -o "%D %t" || true')) === '4 idle\n',
      'idle nodes',
    );
  });

  test('hosts and slots come from Slurm, and all daemons are tasks of one step', async () => {
    const { status, stdout, stderr } = await allocated('-N4 -n7', [
      'sh',
      '-c',
      'echo $(hostname) $SLURM_STEP_ID',
    ]).finished;
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(sorted(stdout)).toEqual([1, 1, 2, 2, 3, 3, 4].map((node) => `node${node} 0`));
    await untilClean();
  });

  test("a daemon gets all of its node's share, whatever the script says of one task", async () => {
    const args = ['-n', '1', 'sh', '-c', 'echo $SLURM_CPUS_ON_NODE $SLURM_CPUS_PER_TASK'];
    // This job has no GPU, so srun refuses a step that asks for one.
    const gpus = { SLURM_GPUS_PER_TASK: '1', SLURM_TRES_PER_TASK: 'gres/gpu:1' };
    const ofTasks = { ...env, ...gpus, SRUN_CPUS_PER_TASK: '1', SLURM_EXACT: '1' };
    expect((await allocated('-N1 -n2 -c1', args, { env: ofTasks }).finished).stdout).toBe('2 1\n');
  });

  test.for([
    ['-N2 -n3 --gpus-per-task=1', [], ['node1 0,1', 'node2 0']],
    ['-N2 --gpus=6', ['--host', 'node2'], ['node2 0,1']],
  ] as const)(
    'under %s, ranks see all GPUs that the job has on their node',
    async ([request, hosts, lines]) => {
      const args = [...hosts, '-N', '1', 'sh', '-c', 'echo $(hostname) $CUDA_VISIBLE_DEVICES'];
      const { stdout, stderr } = await allocated(`-w node[1-2] ${request}`, args).finished;
      expect(sorted(stdout), stderr).toEqual(lines);
    },
  );

  test("ranks have Slurm's variables for themselves, and the user's settings for srun leave the daemons alone", async () => {
    const names = 'PROCID NTASKS LOCALID NODEID NTASKS_PER_NODE STEP_NODELIST EXTERNAL_LAUNCHER';
    const script = `echo ${names.replace(/\w+/g, '$SLURM_$&')} $(squeue -hs -o %j)`;
    const ofUser = {
      SRUN_OUTPUT: '/dev/null',
      SRUN_INPUT: 'none',
      SLURM_UNBUFFEREDIO: '1',
      OMPI_MCA_plm_slurm_args: '--external-launcher --job-name=mine',
    };
    const job = allocated('-w node[1-2] -n3', ['sh', '-c', script], { env: { ...env, ...ofUser } });
    const { stdout, stderr } = await job.finished;
    expect(sorted(stdout), stderr).toEqual(
      ['0 3 0 0 2', '1 3 1 0 2', '2 3 0 1 1'].map((numbers) => `${numbers} node[1-2] mine`),
    );
  });

  test('USR1 and USR2 reach each rank once, whichever processes Slurm sends them to', async () => {
    const cwd = scratchDir();
    const rank = `for (const name of ['SIGUSR1', 'SIGUSR2']) process.on(name, () => console.log(name));
      process.on('SIGCONT', () => process.exit()); setInterval(() => {}, 1000); console.log('up')`;
    writeFileSync(
      `${cwd}/job`,
      `#!/bin/sh\nexec ${radixrun} --events events ${process.execPath} -e "${rank}"\n`,
    );
    writeFileSync(`${cwd}/out`, '');
    const submitted = await net.run(['sbatch', '--parsable', '-N2', '-o', 'out', 'job'], { cwd, env });
    const id = submitted.stdout.trim();
    const output = () => readFileSync(`${cwd}/out`, 'utf8');
    const seen = (word: string, times: number) => until(() => output().split(word).length > times, output);
    await seen('up', 2);
    // Here that is every process of the step. With --full it is the launcher too.
    await slurm('node0', `scancel --signal=USR1 ${id}; scancel --full --signal=USR2 ${id}`);
    await seen('USR2', 2);
    // A second copy would come when a daemon's wait for copies is over.
    await sleep(1000);
    expect(sorted(output())).toEqual(['SIGUSR1', 'SIGUSR1', 'SIGUSR2', 'SIGUSR2', 'up', 'up']);
    // Where Slurm tracks processes by control groups, it signals only its tasks, which are the daemons.
    const events = readFileSync(`${cwd}/events`, 'utf8').trim().split('\n');
    for (const { type, pid } of events.map((line) => JSON.parse(line)))
      if (type === 'daemon-up') process.kill(pid, 'SIGUSR2');
    await seen('USR2', 4);
    await slurm('node0', `scancel --batch --signal=CONT ${id}`);
    await untilClean();
    expect(sorted(output()).filter((line) => line !== 'up')).toHaveLength(6);
  });

  test('a heterogeneous job runs on its first component, and not on the machine that asked', async () => {
    const { stdout } = await allocated('-w node3 -n2 : -w node1', ['hostname']).finished;
    expect(stdout).toBe('node3\nnode3\n');
  });

  test('a DVM takes the allocation, regains a host in a step of its own, and leaves nothing', async () => {
    const script = `set -e; radixctl() { ${process.execPath} ${radixctl} "$@" --dvm dvm >&2; }
      trap 'radixctl stop' EXIT
      radixctl start; radixctl shrink node2; radixctl grow node2
      ${radixrun} --dvm dvm sh -c 'echo $(hostname) $SLURM_STEP_ID'`;
    const cwd = scratchDir();
    const { status, stdout, stderr } = await net.run(
      ['salloc', '--quiet', '-N2', '-n3', 'sh', '-c', script],
      {
        cwd,
        env: { ...env, XDG_STATE_HOME: cwd },
      },
    );
    expect(status, stderr).toBe(0);
    expect(sorted(stdout)).toEqual(['node1 0', 'node1 0', 'node2 1']);
    await untilClean();
  });

  for (const library of LIBRARIES) {
    describeWith([library.need], library.name, () => {
      const compile = useCompiler(library);
      test("forms one job, though its ranks see Slurm's variables", async () => {
        const { status, stdout, stderr } = await allocated('-N2 -n3', [
          await compile('examples/mpi/allreduce.c'),
        ]).finished;
        expect(status, stderr).toBe(0);
        expect(sorted(stdout)).toEqual([0, 1, 2].map((rank) => `rank ${rank} of 3: pi is 3.141592654`));
      });
    });
  }

  test('under sbatch the first node runs ranks too', async () => {
    const output = `${scratchDir()}/output`;
    const sbatch = [
      'sbatch',
      '--wait',
      '-N3',
      '--ntasks-per-node=2',
      '-o',
      output,
      '--wrap',
      `${radixrun} hostname`,
    ];
    expect(await net.run(sbatch, { env })).toMatchObject({ status: 0 });
    expect(sorted(readFileSync(output, 'utf8'))).toEqual([1, 1, 2, 2, 3, 3].map((node) => `node${node}`));
  });

  test('--launcher ssh uses the same hosts without srun', async () => {
    const args = ['--launcher', 'ssh', 'sh', '-c', 'echo $(hostname) ${SSH_CONNECTION:+ssh}'];
    expect(sorted((await allocated('-N2 -n2', args).finished).stdout)).toEqual(['node1 ssh', 'node2 ssh']);
  });

  test('a node without Node is named', async () => {
    await net.shell('node2', `mount -n --bind /dev/null ${process.execPath}`);
    const bare = ['env', 'PATH=/nowhere:' + scratchDir(), process.execPath, radixrun, 'hostname'];
    await net.shell('node0', `ln -s "$(command -v srun)" ${bare[1].split(':')[1]}`);
    const { status, stderr } = await net.run(['salloc', '--quiet', '-N2', ...bare], { env });
    await net.shell('node2', `umount -n ${process.execPath}`);
    expect(status).toBe(125);
    expect(stderr).toMatch(/node2: it has no Node\.js/);
  });

  test('nodes that share a cache are sent one Node, through srun', async () => {
    await net.removeNode(['node1', 'node2', 'node3']);
    const events = new EventFile();
    const args = ['--events', events.path, 'hostname'];
    const { status, stdout, stderr } = await allocated('-N3', args, {
      env: { ...env, XDG_CACHE_HOME: scratchDir() },
    }).finished;
    await net.restoreNode(['node1', 'node2', 'node3']);
    expect([status, new Set(sorted(stdout))], stderr).toEqual([0, new Set(['node1', 'node2', 'node3'])]);
    expect(new Set(events.all('send-node').map(({ host }) => host)).size).toBe(1);
  });

  test('a killed daemon is started again, in a second step beside the first', async () => {
    const script = `[ $RADIXRUN_RANK.$RADIXRUN_ATTEMPT != 1.1 ] || { kill -9 ${DAEMON_PID}; sleep 1000; }; echo $(hostname) $SLURM_STEP_ID`;
    const { status, stdout } = await allocated('-N2 -n2', ['--on-failure', 'restart', 'sh', '-c', script])
      .finished;
    expect([status, sorted(stdout)]).toEqual([0, ['node1 0', 'node2 1']]);
  });

  // Last, because it leaves a node without its slurmd.
  test('the other nodes finish after one crashes', async () => {
    const keepalive = ['--keepalive-time', '1', '--keepalive-interval', '1', '--keepalive-probes', '3'];
    const args = [...keepalive, '--radix', '2', '--on-failure', 'continue', '--stdin', 'all'];
    const job = allocated('-N4 -n4', [...args, 'sh', '-c', 'echo up; read go; hostname'], { input: null });
    await job.printed(/(up\n){4}/);
    await net.crash('node1');
    await job.printed(/node1/, 'stderr');
    await until(
      async () => /down/.test(await slurm('node0', 'sinfo -h -n node1 -o %t')),
      'Slurm to give up on node1',
    );
    job.child.stdin!.end('go\n');
    const { status, stdout } = await job.finished;
    expect([status, sorted(stdout.replaceAll('up\n', ''))]).toEqual([123, ['node2', 'node3', 'node4']]);
    await untilClean();
  });
});
