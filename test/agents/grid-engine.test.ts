import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { radixrun, scratchDir } from '../support/files.ts';
import { DAEMON_PID, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';

/** Makes a cell of its own from Debian's defaults, with root allowed to run jobs, and a scheduler that does not dawdle. */
const START_MASTER = String.raw`
  share=/usr/share/gridengine tools=/usr/lib/gridengine
  mkdir -p $SGE_ROOT; cd $SGE_ROOT; mkdir -p default/common spooldb qmaster execd
  for name in bin lib util utilbin; do ln -s /var/lib/gridengine/$name .; done
  here="s#/var/spool/gridengine#$SGE_ROOT#"
  sed "$here; s/sgeadmin/none/" $share/default-bootstrap > default/common/bootstrap
  echo node0 > default/common/act_qmaster
  sed "$here; s/^\(min_.id\).*/\1 0/; s/^\(load_report_time\).*/\1 0:0:1/; s#^mailer.*#mailer /bin/true#" \
    $share/default-configuration > file
  $tools/spoolinit berkeleydb libspoolb $SGE_ROOT/spooldb init
  $tools/spooldefaults configuration file
  $tools/spooldefaults complexes $share/util/resources/centry
  $tools/spooldefaults usersets $share/util/resources/usersets
  $tools/spooldefaults managers root
  sge_qmaster
  qconf -ah node1,node2,node3; qconf -as node0
  qconf -ssconf | sed 's/^\(schedule_interval\).*/\1 0:0:1/; s/^\(job_load_adjustments\).*/\1 NONE/' > file
  qconf -Msconf file
  for pe in tight:TRUE loose:FALSE; do
    printf '%s\n' "pe_name $(echo $pe | cut -d: -f1)" "control_slaves $(echo $pe | cut -d: -f2)" 'slots 99' \
      'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' 'stop_proc_args NONE' 'allocation_rule 2' \
      'job_is_first_task TRUE' 'urgency_slots min' 'accounting_summary FALSE' 'qsort_args NONE' > file
    qconf -Ap file
  done
  qconf -sq | sed 's/^qname.*/qname main/; s/^hostlist.*/hostlist node1 node2 node3/; s/^slots.*/slots 6/
    s/^pe_list.*/pe_list tight loose/; s/^load_thresholds.*/load_thresholds NONE/' > file
  # The hosts share /tmp, where each would remove the others' folder for the job.
  sed -i "s#^tmpdir.*#tmpdir $TMPDIR#" file
  qconf -Aq file`;

describeWith([needs.sshd, needs.gridEngine], 'in a Grid Engine job', () => {
  const net = useTestnet(3);
  const env = { SGE_ROOT: `${net.dir}/sge`, SGE_CELL: 'default' };
  const sge = (host: string, script: string) =>
    net.shell(host, `export SGE_ROOT=${env.SGE_ROOT} SGE_CELL=default SSH_CONNECTION=; ${script}`);

  beforeAll(async () => {
    await sge('node0', START_MASTER);
    await Promise.all(net.hosts.map((host) => sge(host, 'sge_execd')));
  });

  /** Each rank prints its host, its attempt, and how its daemon was started. */
  async function runJob(environment: string, options: string, first = ':') {
    const cwd = scratchDir();
    const way =
      '$([ -n "$QRSH_PORT" ] && echo qrsh || { [ -n "$SSH_CONNECTION" ] && echo ssh || echo child; })';
    writeFileSync(`${cwd}/rank`, `${first}\necho $RADIXRUN_RANK $(hostname) $RADIXRUN_ATTEMPT ${way}\n`);
    writeFileSync(`${cwd}/job`, `${process.execPath} ${radixrun} ${options} sh rank; echo $? > status\n`);
    const qsub = `qsub -cwd -S /bin/sh -o out -e err -w n -pe ${environment} 6 job`;
    expect(await net.run(qsub.split(' '), { cwd, env })).toMatchObject({ status: 0 });
    const read = (name: string) =>
      readdirSync(cwd).includes(name) ? readFileSync(`${cwd}/${name}`, 'utf8') : '';
    await until(
      () => read('status'),
      () => `the job's end, after: ${read('err')}`,
    );
    expect(read('status'), read('err')).toBe('0\n');
    expect(readdirSync(cwd).sort()).toEqual(['err', 'job', 'out', 'rank', 'status']);
    const ranks = sortedLines(read('out')).map((line) => line.split(' '));
    expect(ranks.map(([, host]) => host).sort()).toEqual([1, 1, 2, 2, 3, 3].map((node) => `node${node}`));
    return ranks.map(([, , attempt, how]) => `${attempt} ${how}`);
  }

  test('hosts and slots come from the allocation, daemons start by qrsh, and a killed one does not end the job', async () => {
    const crash = `[ $RADIXRUN_RANK.$RADIXRUN_ATTEMPT != 5.1 ] || kill -9 ${DAEMON_PID}; [ $RADIXRUN_ATTEMPT = 2 ] || sleep 1000`;
    expect(await runJob('tight', '--on-failure restart-all', crash)).toEqual([
      ...Array(2).fill('2 child'),
      ...Array(4).fill('2 qrsh'),
    ]);
  });

  test('where the parallel environment allows no qrsh, daemons start by ssh', async () => {
    expect(await runJob('loose', '')).toEqual([...Array(2).fill('1 child'), ...Array(4).fill('1 ssh')]);
  });
});
