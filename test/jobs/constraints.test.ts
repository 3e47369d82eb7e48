// What the user asked of the placement holds for every attempt.

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TO_A_CORE } from '../../sim/jobs/programs/spec.ts';
import { cpusOf, DrivenController, tasksOf } from './driven-controller.ts';
import { withCluster } from './simulated-cluster.ts';
import { hostOn, program, specOn } from './specs.ts';

const asked = (fields = {}) => ({
  perHost: [null],
  binding: null,
  bindingIsOptional: false,
  pins: null,
  spares: [],
  ...fields,
});
const machine = (daemon: number, slots: number, cores = slots, sockets = 1) => ({
  ...hostOn(daemon, slots),
  cpus: cpusOf(cores, sockets),
});
const bindings = (controller: DrivenController) => controller.job().ranks.map(({ cpus }) => cpus.join('+'));

/** Each of `ranks` is a host's index, a program and the CPUs. */
function started(hosts: object[], ranks: [number, number, number[]?][], constraints: object, policy = {}) {
  const controller = new DrivenController();
  const work = { kind: 'ranks', ranks: ranks.map(([host, index, cpus]) => ({ host, program: index, cpus })) };
  const rest = { hosts, work, programs: [program('a'), program('b')], constraints: asked(constraints) };
  controller.submit(specOn([], 1, { onFailure: 'restart', ...policy }, rest));
  return controller;
}

function moved(controller: DrivenController, lost: number[], ...offer: object[]) {
  for (const daemon of lost) controller.lose(daemon);
  controller.offer(...offer);
  controller.tick(500);
  return controller.running();
}

describe('a rank that moves', () => {
  test('is bound beside the ranks that are there, and passes over a host with too few cores', () => {
    const hosts = [machine(1, 4), machine(2, 4)];
    const controller = started(
      hosts,
      [
        [0, 0, [0, 1]],
        [0, 0, [2, 3]],
        [1, 0, [0, 1]],
      ],
      { binding: { ...TO_A_CORE, width: 2 } },
    );
    expect(moved(controller, [1], machine(3, 4, 1), hosts[1]!)).toEqual(['2@h2']);
    expect(controller.of('hosts-wanted').at(-1)).toMatchObject({
      slots: 1,
      ranks: [1],
      refused: ['h3', 'h2'],
    });
    expect(moved(controller, [], machine(4, 4))).toEqual(['0@h2', '1@h4', '2@h2']);
    expect(bindings(controller)).toEqual(['2+3', '2+3', '0+1']);
  });

  test("is bound as its own program asks, and passes over a host that lacks the program's cores", () => {
    const ofSecond = { ...TO_A_CORE, width: 2, cpuSet: [{ first: 2, last: 3 }] };
    const programBindings = [TO_A_CORE, ofSecond].map((binding) => ({ binding, bindingIsOptional: false }));
    const ranks: Parameters<typeof started>[1] = [
      [0, 0, [0]],
      [0, 1, [2, 3]],
    ];
    const controller = started([machine(1, 4)], ranks, { perHost: [null, null], programBindings });
    expect(moved(controller, [1], machine(2, 4, 3), machine(3, 4))).toEqual(['0@h2', '1@h3']);
    expect(bindings(controller)).toEqual(['0', '2+3']);
  });

  test.for([
    [{ binding: { ...TO_A_CORE, overload: true } }, '0'],
    [{ binding: TO_A_CORE, bindingIsOptional: true }, ''],
  ] as const)('to a host without a free core, with %o, gets "%s"', ([constraints, cpus]) => {
    const hosts = [machine(1, 2, 1), machine(2, 2, 1)];
    const controller = started(
      hosts,
      [
        [0, 0, [0]],
        [1, 0, [0]],
      ],
      constraints,
    );
    expect(moved(controller, [1], hosts[1]!)).toEqual(['0@h2', '1@h2']);
    expect(bindings(controller)[0]).toBe(cpus);
  });

  test('keeps to one for each socket', () => {
    const binding = { ...TO_A_CORE, spreadOver: 'socket', bindTo: 'socket', ranksPerObject: 1 };
    const hosts = [1, 2, 3].map((daemon) => machine(daemon, 4, 2));
    const ranks = hosts.map((_, host) => [host, 0, [0, 1]]);
    const controller = started(hosts, ranks, { binding, perHost: [{ ranks: 1, per: 'socket' }] });
    expect(moved(controller, [1, 2, 3], machine(4, 4, 4, 2), machine(5, 4, 2))).toEqual([
      '0@h4',
      '1@h4',
      '2@h5',
    ]);
    expect(bindings(controller)).toEqual(['0+1', '2+3', '0+1']);
  });

  const ofProgram = (daemon: number, index: number) => ({
    ...hostOn(daemon, 2),
    programSlots: [0, 0].with(index, 2),
  });

  test("goes only to its own program's hosts", () => {
    const controller = started(
      [ofProgram(1, 0), ofProgram(2, 1)],
      [
        [0, 0],
        [1, 1],
      ],
      {},
    );
    expect(moved(controller, [1], ofProgram(2, 1), ofProgram(3, 0))).toEqual(['0@h3', '1@h2']);
  });

  test("does not take another program's host when the job shrinks", () => {
    const hosts = [ofProgram(1, 0), ofProgram(2, 0), ofProgram(3, 1)];
    const controller = started(
      hosts,
      [
        [0, 0],
        [1, 0],
        [2, 1],
      ],
      {},
      { onFailure: 'restart-all', minRanks: 1, hostWaitMs: 0 },
    );
    expect(moved(controller, [1])).toEqual(['0@h2']);
  });

  test('from a rankfile goes only to its own machine or a spare, on the cores that it names', () => {
    const pins = ['h1', 'h2'].map((host) => ({ host, cores: [{ first: 1, last: 1 }] }));
    const controller = started(
      [machine(1, 2), machine(2, 2)],
      [
        [0, 0, [1]],
        [1, 0, [1]],
      ],
      { pins, spares: ['h4'] },
    );
    expect(moved(controller, [1, 2], machine(3, 2), machine(4, 2))).toEqual([]);
    expect(moved(controller, [], { ...machine(5, 2), name: 'h2' })).toEqual(['0@h4', '1@h2']);
    expect(bindings(controller)).toEqual(['1', '1']);
  });
});

describe('on a DVM', () => {
  test('a host takes no more than the job listed it with', () => {
    const dvm = new DrivenController([2, 4, 4]);
    const limits = [{ name: 'h2', slots: 1 }];
    dvm.share(2, { onFailure: 'restart' }, { constraints: asked(), sharing: { limits } });
    dvm.lose(1);
    dvm.tick(500);
    expect(dvm.running()).toEqual(['0@h2', '1@h3']);
  });

  test('whatever is lost, ranks and slots keep their count per host and have cores of their own', () => {
    const job = fc.record({
      count: fc.integer({ min: 1, max: 4 }),
      perHost: fc.integer({ min: 1, max: 3 }),
      kind: fc.constantFrom('restart', 'restart-all', 'tasks'),
    });
    const steps = fc.array(fc.tuple(fc.constantFrom('lose', 'exit', 'fail'), fc.nat(5), fc.nat(5)), {
      minLength: 8,
    });
    let restarts = 0;
    const holds = (jobs, events) => {
      const dvm = new DrivenController([4, 4, 4, 4, 4, 4]);
      for (const { count, perHost: ranks, kind } of jobs) {
        const hosts = dvm.state.pool.slice(1).map(({ name }) => ({ name, slots: 4, maxSlots: 4, ranks }));
        const policy = {
          onFailure: kind === 'tasks' ? 'restart' : kind,
          maxRestarts: 9,
          retries: 9,
          backoffMs: 0,
        };
        dvm.share(count, policy, {
          ...(kind === 'tasks' && tasksOf(6)),
          constraints: asked({ binding: TO_A_CORE, perHost: [{ ranks, per: 'host' }] }),
          placement: { programs: [{ count, pool: 0, layout: { kind: 'ppr', hosts } }], binding: TO_A_CORE },
        });
      }
      for (const [event, first, second] of events) {
        const { id, ranks } = dvm.state.jobs[first % dvm.state.jobs.length] ?? {};
        if (event === 'lose') dvm.lose(1 + first);
        else if (ranks?.[second]?.process === 'running') dvm.exit(id, second, Number(event === 'fail'));
        dvm.tick(500);
        dvm.reload();
        for (const { id: number, hosts, ranks: all } of dvm.state.jobs) {
          for (const { active, slotCpus } of hosts.filter((host) => host.active.length > 0)) {
            const cpus = (slotCpus ?? active.map((rank) => all[rank]!.cpus)).flat();
            expect(active.length).toBeLessThanOrEqual(jobs[number - 1].perHost);
            expect(new Set(cpus).size).toBe(cpus.length);
            expect(cpus.length).toBeGreaterThanOrEqual(active.length);
          }
        }
      }
      restarts += dvm.of('restart').length;
    };
    fc.assert(fc.property(fc.array(job, { minLength: 1, maxLength: 4 }), steps, holds), {
      seed: 5,
      numRuns: 150,
    });
    expect(restarts).toBeGreaterThan(150);
  });
});

test('tasks that a host starts by itself, and those on a replacement, have cores of their own', async () => {
  const running = new Set<string>();
  const shared: string[] = [];
  const script = async (rank) => {
    const core = `${rank.job.host}:${rank.launch.cpus.join()}`;
    if (running.has(core)) shared.push(core);
    running.add(core);
    await rank.sleep(5 + (rank.launch.rank % 7));
    running.delete(core);
    return 0;
  };
  await withCluster({ hosts: 2, script }, async (cluster, sim) => {
    const hosts = [{ ...machine(1, 2), slotCpus: [[0], [1]] }];
    const rest = { ...tasksOf(100), hosts, constraints: asked({ binding: TO_A_CORE }) };
    const { job, transcript } = cluster.submit(specOn([], 1, { onFailure: 'restart' }, rest));
    transcript.onEvent = ({ type }) => type === 'hosts-wanted' && job.offerHosts([machine(2, 2)]);
    await sim.until(() => cluster.ranks.length > 50);
    job.crashDaemon(1);
    expect((await job.result).status).toBe(0);
    const used = new Set(cluster.ranks.map(({ job: { host }, launch }) => `${host}:${launch.cpus.join()}`));
    expect([[...used].sort(), shared]).toEqual([['h1:0', 'h1:1', 'h2:0', 'h2:1'], []]);
  });
});
