// An option is declared once, and the three commands read each kind of value in the same way.
import { describe, expect, test, vi } from 'vitest';
import { aboutText } from '../../daemon/cli/manual.ts';
import { parseArguments } from '../../daemon/radixd/arguments.ts';
import { parseCommandLine } from '../../launcher/cli/command-line.ts';
import { RADIXRUN_MANUAL } from '../../launcher/cli/manual.ts';
import { parseCommandLine as parseCtlLine } from '../../launcher/ctl/command-line.ts';
import { LaunchError } from '../../launcher/errors.ts';
import { checkLaunchOptions } from '../../launcher/options/check-options.ts';

// This adds a declaration to one section, as a contributor would, and changes nothing else.
vi.mock('../../launcher/options/declared/recovery.ts', async (original) => {
  const sections = await original();
  const { DURATION } = await import('../../launcher/options/values.ts');
  const napMs = { names: ['nap'], kind: DURATION, default: 90_000, help: 'How long to rest' };
  return { ...sections, FAILURE_OPTIONS: { ...sections.FAILURE_OPTIONS, napMs } };
});

vi.mock('../../launcher/agents/index.ts', async (original) => {
  const agents = await original();
  return { ...agents, AGENTS: [...agents.AGENTS, { name: 'pigeon', help: 'by air, weather permitting' }] };
});

const radixrun = (line: string) => parseCommandLine(`${line} true`.split(' '), {}).options;
const radixctl = (line: string) => parseCtlLine(line.split(' '), {}).invocation;
const radixd = (line: string) => parseArguments(`--secret-file secret ${line}`.split(' '));

describe('a new declaration is all that an option needs to be', () => {
  const command = ['true'];

  test('parsed', () => expect(checkLaunchOptions(radixrun('--nap 2m')).napMs).toBe(120_000));

  test('refused by its flag', () => {
    expect(() => radixrun('--nap soon')).toThrow('--nap must be a duration');
    expect(() => radixrun('--nap 100d')).toThrow('--nap must be at most 24 days, not "100d"');
    expect(() => radixrun('--napp 1')).toThrow('did you mean --nap?');
  });

  test('taken and checked by launch()', () => {
    expect(checkLaunchOptions({ command, napMs: 0 }).napMs).toBe(0);
    expect(() => checkLaunchOptions({ command, napMs: '2m' })).toThrow(
      new LaunchError('napMs must be a number of milliseconds, 0 or more, not "2m"'),
    );
    expect(() => checkLaunchOptions({ command, napMS: 1 })).toThrow('did you mean napMs?');
  });

  test('given its default', () => {
    expect(checkLaunchOptions({ command }).napMs).toBe(90_000);
    expect(checkLaunchOptions({ command, napMs: undefined }).napMs).toBe(90_000);
    expect(checkLaunchOptions(radixrun('-n 1')).napMs).toBe(90_000);
  });

  test('shown in the help', async () => {
    expect(await aboutText('help', RADIXRUN_MANUAL)).toMatch(/^ +--nap D +How long to rest \(90s\)$/m);
  });

  test('completed', async () => expect(await aboutText('completion', RADIXRUN_MANUAL)).toContain(' --nap '));
});

test('--launcher takes its choices and their help from the list of agents', async () => {
  expect(checkLaunchOptions(radixrun('--launcher pigeon')).launcher).toBe('pigeon');
  expect(await aboutText('help', RADIXRUN_MANUAL)).toMatch(/^ +pigeon: by air, weather permitting$/m);
});

describe.for([
  ['radixrun', radixrun],
  ['radixctl start', (line) => radixctl(`start ${line}`).options],
  ['radixd', (line) => ({ ...radixd(line).options, dvm: radixd(line).contactFile })],
] as const)('%s', ([, read]) => {
  test.for([
    ['--keepalive-time 0:0:5', { keepalive: { timeMs: 5000 } }],
    ['--keepalive-interval 1:30', { keepalive: { intervalMs: 90_000 } }],
    ['--keepalive-time=1.5H', { keepalive: { timeMs: 5_400_000 } }],
    ['--keepalive-time 100d', { keepalive: { timeMs: 8_640_000_000 } }],
    ['--keepalive-time -1', { keepalive: { timeMs: 0 } }],
    ['--keepalive-time -.5s', { keepalive: { timeMs: 0 } }],
    ['--keepalive-probes 007', { keepalive: { probes: 7 } }],
    ['-radix 1e2', { radix: 100 }],
    ['--strategy RING', { strategy: 'ring' }],
    ['--dvm file:my.dvm', { dvm: 'my.dvm' }],
  ] as const)('reads %s', ([line, options]) => expect(read(line)).toMatchObject(options));

  test.for([
    ['--keepalive-time soon', '--keepalive-time must be a duration like 30, 500ms or 2m, not "soon"'],
    ['--keepalive-interval -1', '--keepalive-interval must be a duration like 30, 500ms or 2m, not "-1"'],
    ['--radix 2x', '--radix must be a whole number from 2 to 65536, not "2x"'],
    ['--radix 2.5', '--radix must be a whole number from 2 to 65536, not "2.5"'],
    ['--strategy rng', `--strategy must be 'ack' or 'ring', not "rng": did you mean ring?`],
    ['--radix=', '--radix was given an empty value'],
    ['--radix --strategy ack', '--radix needs a value'],
  ])('refuses %s', ([line, message]) => expect(() => read(line)).toThrow(message));
});

test('the options that only one command has are read in the same way', () => {
  expect(radixd('--join a:1 --join-timeout 1:00').options.timeoutMs).toBe(60_000);
  expect(radixctl('fence --timeout 1:00').values.timeoutMs).toBe(60_000);
  expect(radixctl('sim --seed 0x10 --survivors ROOT').values).toEqual({ seed: 16, survivors: 'root' });
});

test("radixd's --join takes contacts as words, as lists and more than once", () => {
  const { options } = radixd('--join a:1 b:1,c:1 --rank 2 --join= --join=d:1');
  expect(options).toMatchObject({ contacts: ['a:1', 'b:1', 'c:1', 'd:1'], rank: 2 });
});

test("a part of radixd's keepalive overrides the profile, and the profile the defaults", () => {
  const { keepalive } = radixd('--keepalive-probes 2 --keepalive fast').options;
  expect(keepalive).toEqual({ timeMs: 500, intervalMs: 300, probes: 2 });
});

test('launch() checks and keeps a variable whatever its name', () => {
  const command = ['true'];
  expect(checkLaunchOptions({ command, env: { constructor: 'a' } }).env).toEqual({ constructor: 'a' });
  expect(() => checkLaunchOptions({ command, env: { constructor: 1 } })).toThrow('env must be');
});

test('launch() lets an unknown name through only if its value is undefined', () => {
  expect(checkLaunchOptions({ command: ['true'], later: undefined })).not.toHaveProperty('later');
  expect(() => checkLaunchOptions({ command: ['true'], later: null })).toThrow('has no option later');
  expect(() => checkLaunchOptions({ command: ['true'], constructor: 1 })).toThrow(
    'has no option constructor',
  );
});
