import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readLines } from '../../launcher/agents/shared/lines.ts';
import { quoteWord, splitWords } from '../../launcher/agents/shared/shell-words.ts';
import { launcherHosts } from '../../launcher/daemons/interfaces.ts';

const awkward = fc.string({ unit: fc.constantFrom(...' \t\n\'"\\$`!*~=#;aé'.split(''), '😀') });

describe('words', () => {
  test('quoted words come back the same, from us and from sh', () => {
    const words = fc.sample(awkward, { seed: 1, numRuns: 500 });
    const text = words.map(quoteWord).join(' ');
    expect(splitWords(text)).toEqual(words);
    expect(execFileSync('sh', ['-c', `printf '%s\\0' ${text}`], { encoding: 'utf8' })).toBe(
      `${words.join('\0')}\0`,
    );
  });

  test('double quotes and backslashes work as in a shell, and nothing is expanded', () => {
    expect(splitWords(String.raw` -o "ProxyCommand=a \"b\" \c" x\ y '' $HOME`)).toEqual([
      '-o',
      String.raw`ProxyCommand=a "b" \c`,
      'x y',
      '',
      '$HOME',
    ]);
    expect(() => splitWords('-o "open')).toThrow('unmatched "');
  });
});

test('lines are the same wherever their bytes are split', async () => {
  const line = fc.string({ unit: fc.constantFrom('a', ' ', 'é', '😀') });
  const property = fc.asyncProperty(
    fc.array(line),
    fc.constantFrom('\n', '\r\n'),
    fc.array(fc.nat(200)),
    async (lines, ending, cuts) => {
      const bytes = Buffer.from([...lines, 'unfinished'].join(ending));
      const edges = [0, ...cuts.sort((a, b) => a - b)];
      const stream = Readable.from(
        edges.map((from, index) => bytes.subarray(from, edges[index + 1])),
        { objectMode: false },
      );
      const got: string[] = [];
      readLines(stream, (each) => got.push(each));
      await once(stream, 'close');
      expect(got).toEqual([...lines, 'unfinished']);
    },
  );
  await fc.assert(property, { seed: 1 });
});

describe('interfaces', () => {
  const addresses = [
    { device: 'eth0', host: '10.1.0.5', family: 'IPv4' },
    { device: 'eth0.7', host: '10.7.0.5', family: 'IPv4' },
    { device: 'ib0', host: 'fd00::5', family: 'IPv6' },
  ] as const;
  const chosen = (includeInterfaces: string[], excludeInterfaces: string[] = []) =>
    launcherHosts({ includeInterfaces, excludeInterfaces }, addresses);

  test('are chosen by name, pattern or subnet', () => {
    expect(chosen([])).toEqual(['10.1.0.5', '10.7.0.5', 'fd00::5']);
    expect(chosen(['eth0'])).toEqual(['10.1.0.5']);
    expect(chosen(['eth*'], ['10.1.0.0/16'])).toEqual(['10.7.0.5']);
    expect(chosen(['fd00::/8', '10.1.0.5'])).toEqual(['10.1.0.5', 'fd00::5']);
  });

  test('a choice that leaves none lists those there are', () => {
    expect(() => chosen(['wlan0'])).toThrow('eth0 (10.1.0.5)');
    expect(() => chosen(['10.0.0.0/33'])).toThrow('neither an interface nor a subnet');
  });
});
