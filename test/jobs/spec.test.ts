import { expect, test } from 'vitest';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { checkSpec } from '../../lib/jobs/spec/check.ts';
import { decodePayload, encodePayload } from '../../lib/overlay/wire/payload.ts';
import { counting, Transcript, withCluster } from './simulated-cluster.ts';
import { hostOn, program, specOn } from './specs.ts';

const specWith = (fields = {}, policy = {}) => specOn([1, 2], 1, policy, fields);
const tasks = (...commands) => ({ work: { kind: 'tasks', commands } });
const file = (name: string, sizeBytes = 1) => ({ name, sizeBytes, mode: 0o644 });
const HOSTS = [{ name: 'h1', slots: 2, maxSlots: Infinity }];
const BINDING = {
  spreadOver: 'host',
  interleave: false,
  unit: 'core',
  width: 1,
  bindTo: 'core',
  overload: false,
};

function shared(request = {}, placement = {}) {
  const programs = [{ count: 2, pool: 0, layout: { kind: 'slot', hosts: HOSTS }, ...request }];
  return {
    sharing: {
      waits: true,
      detached: false,
      oversubscribe: false,
      hosts: ['h1'],
      takesNewHosts: false,
      placement: { programs, rankBy: 'slot', binding: null, bindingIsOptional: false, ...placement },
    },
  };
}

test.for([
  ['ranks', specWith()],
  ['tasks with gaps', specWith(tasks('a', null, ''))],
  [
    'a host with undefined fields',
    specWith({ hosts: [{ ...hostOn(1), memoryBytes: undefined }, hostOn(2)] }),
  ],
  ['a bound job on a DVM', specWith(shared({}, { binding: { ...BINDING, ranksPerObject: undefined } }))],
  ['a field of a later version', specWith({ priority: 1 })],
] as const)('accepts %s, before and after the wire', ([, spec]) => {
  expect(() => checkSpec(spec)).not.toThrow();
  expect(() => checkSpec(decodePayload(encodePayload(spec)))).not.toThrow();
});

test.for([
  ['it must be Object, not null', null],
  ['programs is missing', {}],
  ['programs[0].argv[1] must be a string, not 7', specWith({ programs: [program('echo', 7)] })],
  ['hosts[0].slots must be a whole number, 0 or more, not 1.5', specWith({ hosts: [hostOn(1, 1.5)] })],
  ['work.kind must be ("ranks" | "tasks"), not "both"', specWith({ work: { kind: 'both' } })],
  ['policy.graceMs must be 0 or more, not -1', specWith({}, { graceMs: -1 })],
  ['policy.retryOn must be Array, not null', specWith({}, { retryOn: null })],
  [
    'binding.width must be a whole number, 1 or more',
    specWith(shared({}, { binding: { ...BINDING, width: 0 } })),
  ],
  ['must be a list of at least one host', specWith(shared({ layout: { kind: 'ppr', hosts: [] } }))],
  ['a job needs a program', specWith({ programs: [] })],
  ['the name of a program cannot be empty', specWith({ programs: [program()] })],
  ['arguments and variables cannot hold a NUL', specWith({ programs: [program('a\0')] })],
  ['"" cannot be the name of a variable', specWith({ programs: [{ ...program('a'), env: [['', '']] }] })],
  ['a task cannot hold a NUL', specWith(tasks('\0'))],
  ['a job needs a host', specWith({ hosts: [] })],
  ['each host needs a daemon of its own', specOn([1, 1])],
  ['no host has a slot', specWith({ ...tasks('a'), hosts: [hostOn(1, 0)] })],
  ['a job needs a rank', specOn([1], 0)],
  ['each rank needs a host and a program', specWith({ hosts: [hostOn(1)] })],
  ['one request for each program', specWith(shared({}, { programs: [] }))],
  ['as many ranks as the job has', specWith(shared({ count: 1 }))],
  ['as many ranks as the job has', specWith(shared({ count: undefined }))],
  ['there is no rank 2 to decide success', specWith({}, { success: 2 })],
  ['only the policy restart-all can shrink', specWith({}, { minRanks: 1 })],
  ['must be from 1 to 2', specWith({}, { onFailure: 'restart-all', minRanks: 0 })],
  ['tasks do not start again all together', specWith(tasks('a'), { onFailure: 'restart-all' })],
  ['only if all its tasks do', specWith(tasks('a'), { success: 'any' })],
  ['a fresh directory needs {rank}', specWith({}, { onFailure: 'restart', freshDirectory: 'out' })],
  ['"../a" needs a relative name', specWith({ preload: [file('../a')] })],
  ['two preloaded files are named a', specWith({ preload: [file('a'), file('b'), file('a')] })],
  ['a is not among the preloaded files', specWith({ programs: [{ ...program('a'), preloaded: true }] })],
  ['there is no rank 2 to read input', specWith({ stdin: 2 })],
  ['tasks cannot read standard input', specWith({ ...tasks('a'), stdin: 'all' })],
] as const)('refuses a spec with: %s', ([message, spec]) => {
  expect(() => checkSpec(spec)).toThrow(
    expect.objectContaining({ code: 'BAD_ARGUMENT', message: expect.stringContaining(message) }),
  );
});

test.for([
  ['tasks', { work: { kind: 'tasks', commands: Array(JOB_LIMITS.maxRanks + 1).fill('') } }],
  ['slots', { ...tasks('a'), ...shared(), hosts: [hostOn(1, 2 ** 32)] }],
  ['preloaded files', { preload: Array(JOB_LIMITS.maxPreloadFiles + 1).fill(file('a')) }],
  ['preloaded bytes', { preload: [file('a', JOB_LIMITS.maxPreloadBytes + 1)] }],
  ['bytes of commands', { unknownField: Buffer.alloc(JOB_LIMITS.maxSpecBytes) }],
] as const)('refuses too many %s', ([what, fields]) => {
  expect(() => checkSpec(specWith(fields))).toThrow(
    expect.objectContaining({ code: 'TOO_LARGE', message: expect.stringMatching(`can have \\d+ ${what}`) }),
  );
});

test('a malformed spec never reaches the log, and the next job runs', () =>
  withCluster({ hosts: 2, script: counting(1) }, async (cluster) => {
    const { client } = cluster.nodes[0]!.service;
    expect(() => client.submit(specWith({ output: null }), new Transcript())).toThrow('output must be');
    expect(await cluster.submit(specWith()).job.result).toMatchObject({ job: 1, status: 0 });
  }));
