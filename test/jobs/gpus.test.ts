import { describe, expect, test } from 'vitest';
import { findGpus, namesOf } from '../../daemon/jobs/gpus.ts';
import { folderWith, runScript, sortedLines } from '../support/launcher.ts';
import { DrivenController, tasksOf } from './driven-controller.ts';

/** A PATH with stand-ins that print these texts. */
function toolsPrinting(texts: Record<string, string>) {
  const scripts = Object.entries(texts).map(([name, text]) => [name, `#!/bin/sh\nprintf %s '${text}'\n`]);
  return folderWith(Object.fromEntries(scripts), 0o755);
}

const card = (number: number) => `GPU ${number}: NVIDIA A100-SXM4-40GB (UUID: GPU-0000000${number}-aaaa)\n`;
const MIG = `${card(0)}  MIG 3g.20gb     Device  0: (UUID: MIG-c7384736-a75d)\n  MIG 3g.20gb     Device  1: (UUID: MIG-a28ad590-3fda)\n${card(1)}`;
const ROCM = `
============================ ROCm System Management Interface ============================
=========================================== ID ===========================================
GPU[0]\t\t: Device Name: \t\tAMD Instinct MI300X
GPU[0]\t\t: Device ID: \t\t0x74a1
GPU[1]\t\t: Device Name: \t\tAMD Instinct MI300X
GPU[1]\t\t: Device ID: \t\t0x74a1
================================== End of ROCm SMI Log ===================================
`;
const NO_DRIVER = 'NVIDIA-SMI has failed because it could not communicate with the NVIDIA driver.\n';
const BOTH = { CUDA_VISIBLE_DEVICES: '2', ROCR_VISIBLE_DEVICES: '3' };

describe('finding GPUs', () => {
  test.each([
    [{ 'nvidia-smi': card(0) + card(1) }, {}, false, 'CUDA', ['0', '1']],
    [{ 'nvidia-smi': MIG }, {}, false, 'CUDA', ['MIG-c7384736-a75d', 'MIG-a28ad590-3fda', '1']],
    [{ 'nvidia-smi': NO_DRIVER, 'rocm-smi': ROCM }, {}, true, 'ROCR', ['0', '1']],
    [{}, {}, false, 'CUDA', []],
    [{ 'nvidia-smi': card(0) }, { CUDA_VISIBLE_DEVICES: '4, GPU-ab12,4' }, false, 'CUDA', ['4', 'GPU-ab12']],
    [{ 'nvidia-smi': card(0) }, { CUDA_VISIBLE_DEVICES: '' }, false, 'CUDA', []],
    [{}, { CUDA_VISIBLE_DEVICES: 'NoDevFiles' }, false, 'CUDA', []],
    [{}, { CUDA_VISIBLE_DEVICES: '0,2,-1,1' }, false, 'CUDA', ['0', '2']],
    [{}, BOTH, false, 'CUDA', ['2']],
    [{}, BOTH, true, 'ROCR', ['3']],
  ])('with the tools %j and %j', async (tools, env, hasAmdDriver, maker, names) => {
    const found = await findGpus({ PATH: toolsPrinting(tools), ...env }, hasAmdDriver);
    expect(found).toMatchObject({ variable: `${maker}_VISIBLE_DEVICES`, names });
  });

  test('gpus= beyond those that were found names none twice', () => {
    expect(namesOf({ variable: '', names: ['1'], with: {} }, [0, 1, 2])).toEqual(['1', '0', '2']);
  });
});

describe('on a DVM', () => {
  function dvmWith(...gpus: number[]) {
    const controller = new DrivenController([]);
    for (const [index, count] of gpus.entries()) {
      const host = { name: `h${index + 1}`, slots: 8, gpus: count, memoryBytes: 100, pid: 1, cpus: [] };
      controller.apply({ type: 'enlist', daemon: index + 1, incarnation: 1, host });
    }
    return controller;
  }

  test('a job waits for GPUs where slots are free, even one that may oversubscribe', () => {
    const controller = dvmWith(4);
    controller.share(1, { gpusPerRank: 3 });
    controller.share(2, { gpusPerRank: 1 }, { sharing: { oversubscribe: true } });
    expect(controller.job(2).queue).toBe('waiting');
    controller.exit(1, 0);
    expect(controller.running(2)).toEqual(['0@h1', '1@h1']);
  });

  test('lost ranks and tasks move only to hosts that have GPUs for them', () => {
    for (const rest of [{}, tasksOf(9)]) {
      const controller = dvmWith(4, 0, 3, 2);
      controller.share(2, { gpusPerRank: 2, onFailure: 'restart' }, rest);
      controller.lose(1);
      controller.tick(1000);
      expect(
        controller
          .running()
          .map((each) => each.split('@')[1])
          .sort(),
      ).toEqual(['h3', 'h4']);
    }
  });
});

describe('in a launch', () => {
  const SHOW = 'echo $RADIXRUN_RANK $CUDA_VISIBLE_DEVICES';
  const env = { CUDA_VISIBLE_DEVICES: '4,5,6,7,8' };

  test("the ranks share out the scheduler's GPUs, and as many start as those are enough for", async () => {
    const { stdout, stderr } = await runScript('--host localhost:8 --gpus-per-rank 2 --display map', SHOW, {
      env,
    });
    expect(sortedLines(stdout)).toEqual(['0 4,5', '1 6,7']);
    expect(stderr).toContain('rank 1: sh, with 2 GPUs');
  });

  test('gpus= overrides what is found, and too few are refused', async () => {
    const cwd = folderWith({ hosts: 'localhost slots=8 gpus=3\n' });
    const fits = await runScript('--hostfile hosts --gpus-per-rank 1', SHOW, { cwd });
    expect(sortedLines(fits.stdout)).toEqual(['0 0', '1 1', '2 2']);
    const { status, stderr } = await runScript(
      '--hostfile hosts -n 4 --oversubscribe --gpus-per-rank 1',
      SHOW,
      { cwd },
    );
    expect([status, stderr]).toEqual([125, expect.stringContaining('the hosts have 3 GPUs')]);
  });

  test('without the option the variable is left alone', async () => {
    expect((await runScript('-n 1', SHOW, { env })).stdout).toBe('0 4,5,6,7,8\n');
  });
});
