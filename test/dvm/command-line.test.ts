import { expect, test } from 'vitest';
import { parseCommandLine } from '../../launcher/ctl/command-line.ts';

function parse(line: string) {
  const { command, invocation } = parseCommandLine(line.split(' ').filter(Boolean), {});
  const { words, shows, json, options, values } = invocation;
  return { name: command?.name, words, shows, json, dvm: options.dvm, ...values };
}

test.for([
  ['--completion', { name: undefined, shows: 'completion' }],
  ['-V', { name: undefined, shows: 'version' }],
  ['help', { name: undefined, shows: 'help' }],
  ['help wait', { name: 'wait', shows: 'help' }],
  ['--dvm stop --json wait 3', { name: 'wait', dvm: 'stop', json: true, words: ['3'] }],
  ['shrink a --timeout 5 b', { words: ['a', 'b'], timeoutMs: 5000 }],
  ['get --timeout 5 -- 0 --help', { words: ['0', '--help'], timeoutMs: 5000, shows: undefined }],
  ['put key --help', { words: ['key', '--help'], shows: undefined }],
] as const)('radixctl %s', ([line, expected]) => expect(parse(line)).toMatchObject(expected));

test.for([
  ['', 'name a command'],
  ['stauts', 'unknown command "stauts": did you mean status?'],
  ['frobnicate', 'unknown command "frobnicate": see radixctl --help'],
  ['get', 'get needs a RANK and a KEY'],
  ['fence a b', 'fence has no use for "b"'],
  ['--json fence', 'unknown option "--json"'],
] as const)('radixctl %s is refused', ([line, message]) => expect(() => parse(line)).toThrow(message));
