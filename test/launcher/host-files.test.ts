import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LaunchError } from '../../launcher/errors.ts';
import { parseHostList } from '../../launcher/hosts/names.ts';
import { parseRankfile } from '../../launcher/hosts/rankfile.ts';
import { parseHostfile, readHostfile } from '../../launcher/hosts/sources/hostfile.ts';
import { readAllocation } from '../../launcher/hosts/sources/slurm.ts';
import { parseMapping } from '../../launcher/plan/mapping.ts';
import { folderWith } from '../support/launcher.ts';

const pick = (...choices: string[]) => fc.constantFrom(...choices);

describe('a hostfile', () => {
  const line = fc.record({
    name: fc.stringMatching(/^[a-z][a-z0-9.-]{0,8}$/),
    slots: fc.integer({ min: 1, max: 999 }),
    before: pick('', '  ', '\t', '# note\n', '\n', '/* a\nb */ '),
    key: pick(' slots=', '\tSLOTS = ', '  cpu= ', ' Count =', ':', '\u00a0slots='),
    after: pick('', ' ', '\t# slots=9', ' // x'),
  });
  const encodings = {
    utf8: (text: string) => Buffer.from(text),
    bom: (text: string) => Buffer.from(`\ufeff${text}`),
    utf16le: (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    utf16be: (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  };

  test('means the same however it is typed and saved', () => {
    const saved = [
      fc.array(line, { minLength: 1 }),
      pick('\n', '\r\n', '\r'),
      pick(...Object.keys(encodings)),
    ] as const;
    const property = fc.property(...saved, (lines, newline, encoding) => {
      const text = lines
        .map(({ before, name, key, slots, after }) => before + name + key + slots + after)
        .join('\n');
      const folder = folderWith({ hosts: encodings[encoding](text.replaceAll('\n', newline)) });
      expect(readHostfile(join(folder, 'hosts')).entries).toMatchObject(
        lines.map(({ name, slots }) => ({ name, slots })),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test('keeps how to reach and choose each host', () => {
    expect(parseHostfile('a:2 user=me\nb username=you', 'h').entries).toMatchObject([
      { user: 'me' },
      { user: 'you' },
    ]);
    expect(
      parseHostfile('me@n[1-2] port=2222 max_slots=3 group=a preemptible=true mem=1.5G', 'h').entries,
    ).toEqual(
      ['n1', 'n2'].map((name) => ({
        name,
        user: 'me',
        port: 2222,
        slots: 3,
        maxSlots: 3,
        group: 'a',
        preemptible: true,
        memoryBytes: 1.5 * 2 ** 30,
      })),
    );
  });

  test.for([
    ['b slost=2', 'unknown key "slost": did you mean slots?'],
    ['b 4', '"4" is not KEY=VALUE: write slots=4'],
    ['b slots=two', 'the slot count must be a whole number'],
    ['b slots=', 'slots has no value'],
    ['b:2 slots=3', '"slots=3" sets what this line has set already'],
    ['me@b user=you', '"user=you" sets what this line has set already'],
    ['b user=-oX', '"-oX" is not a user name'],
    ['b port=70000', 'the port must be a whole number from 1 to 65535'],
    ['b:22:4', '"b:22:4" is not a host'],
    ['b[3-1]', '"[3-1]" is not a range'],
    ['$(reboot)', '"$(reboot)" is not a host name'],
    ['b /* never', 'this /* comment is never closed'],
  ])('with the line %s is refused with its place and cause', ([bad, cause]) => {
    expect(() => parseHostfile(`a\r\n/* x\n*/\n${bad}\n`, 'hosts.txt')).toThrow(`hosts.txt:4: ${cause}`);
  });

  test.for([
    [
      'excludes a large range again and again',
      `a\n${'^n[1-99999]\n'.repeat(1000)}`,
      'h:12: a list of hosts has at most',
    ],
    [
      'makes many long names',
      `n[1-999999]${'[1]'.repeat(10_000)}`,
      'gives a name of more than 255 characters',
    ],
    ['is one endless line', 'a '.repeat(2 ** 24), 'h:1: this line is longer than'],
    ['has millions of blank lines', '\n'.repeat(2 ** 26), 'has more than 4000000 lines'],
  ])('that %s is refused', ([, text, cause]) => {
    expect(() => parseHostfile(text!, 'h')).toThrow(cause);
  });
});

test.for([
  ['rank 0=a\nrank 2=a', 'no line for rank 1'],
  ['rank 0=a slot=3-1', 'ranks:1: "3-1" is not a list of cores'],
  ['a slots=2', 'ranks:1: "a slots=2" is not like'],
  ['rank 0=+n0', 'needs a list'],
])('the rankfile %j is refused', ([text, cause]) => {
  expect(() => parseRankfile(text, 'ranks', undefined)).toThrow(cause);
});

test.for(
  Object.entries({
    hostfile: (text) => parseHostfile(text, 'file'),
    rankfile: (text) => parseRankfile(text, 'file', ['a']),
    'host list': parseHostList,
    allocation: (text) =>
      readAllocation({ SLURM_JOB_ID: '1', SLURM_NODELIST: 'a', SLURM_TASKS_PER_NODE: text }),
    mapping: (text) => parseMapping({ mapBy: text }),
    binding: (text) => parseMapping({ bindTo: text }),
  }),
)('any text is either a %s or refused in words', ([, parse]) => {
  const words =
    'a 0 12 [ ] - , : ; @ = ^ # /* */ * +n (x ) slots slot rank port ppr node core pe file constructor';
  const text = fc.array(pick(...words.split(' '), ' ', '\n', '\0', 'é')).map((parts) => parts.join(''));
  const property = fc.property(text, (given) => {
    try {
      parse(given);
    } catch (error) {
      expect(error).toBeInstanceOf(LaunchError);
    }
  });
  fc.assert(property, { seed: 2, numRuns: 3000 });
});
