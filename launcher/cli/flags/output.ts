/** The flags for output. Most of its options are words of prterun's --output, and have no flag of their own. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { LaunchError } from '../../errors.ts';
import { OUTPUT_OPTIONS } from '../../options/declared/ranks.ts';
import { parseBoolean, parseChoice, parseDirective } from '../../options/values.ts';
import { type Apply, type Draft, declaredFlags, fixed, type LaunchFlag, sameAs, set } from '../draft.ts';

const OUTPUT_WORDS: Readonly<Record<string, Apply>> = {
  tag: fixed('tag', 'job'),
  rank: fixed('tag', 'rank'),
  'tag-detailed': fixed('tag', 'detailed'),
  'tag-fullname': fixed('tag', 'fullname'),
  xml: fixed('tag', 'xml'),
  timestamp: fixed('timestamp', true),
  'merge-stderr-to-stdout': fixed('mergeStderr', true),
  raw: fixed('raw', true),
  file: sameAs('outputFile'),
  filename: sameAs('outputFile'),
  directory: sameAs('outputDir'),
  pattern: fixed('outputPattern', true),
  nojobid({ options }, { flag }) {
    if (options.outputFile === undefined)
      throw new LaunchError(`${flag} takes nojobid only after a file's name`);
    Object.assign(options, {
      outputFile: `${options.outputFile.replaceAll('%', '%%')}.%R`,
      outputPattern: true,
    });
  },
  copy: ({ options }) => void Object.assign(options, { stdout: undefined, stderr: undefined }),
  nocopy: ({ options }) => void Object.assign(options, { stdout: 'ignore', stderr: 'ignore' }),
};

/** A qualifier can follow a colon, as in `dir=logs:nocopy`. Any other colon after a `=` is part of a path. */
const BEFORE_QUALIFIER = /:(?=(?:nocopy|copy|raw|pattern|nojobid)(?:=\w+)?(?:[,:]|$))/i;

const applyOutput: Apply = (draft, { flag, value: list }) => {
  const parts = list.split(',').flatMap((part) => part.split(BEFORE_QUALIFIER));
  applyWords(
    draft,
    flag,
    parts.flatMap((part) => (/^(?:f|d)\w*=/i.test(part) ? part : part.split(':'))),
  );
};

/** The older flags for files take qualifiers too. */
const outputPath =
  (word: string): Apply =>
  (draft, { flag, value }) =>
    applyWords(
      draft,
      flag,
      `${word}=${value.replace(/,(?=(?:nocopy|nojobid)$)/i, ':')}`.split(BEFORE_QUALIFIER),
    );

function applyWords(draft: Draft, flag: string, words: readonly string[]): void {
  for (const word of words) {
    const { name, value = '' } = parseDirective(word, flag, Object.keys(OUTPUT_WORDS));
    const takesPath = /^(?:file|dir)/.test(name);
    if (takesPath && value === '') throw new LaunchError(`${flag} ${word} needs a path, as in ${name}=logs`);
    if (takesPath || parseBoolean(value || 'true', `${flag} ${name}`))
      OUTPUT_WORDS[name]?.(draft, { flag, value, second: '' });
    else if (name === 'copy') OUTPUT_WORDS.nocopy?.(draft, { flag, value, second: '' });
  }
}

/** Each of prterun's older flags for output stands for one word of --output. */
const outputWord =
  (word: string): Apply =>
  (draft, given) =>
    OUTPUT_WORDS[word]?.(draft, given);

const display =
  (what: 'map' | 'bindings'): Apply =>
  (draft) => {
    draft.display = draft.display === 'map' ? 'map' : what;
  };

const displayHosts = fixed('reportHosts', true);

const applyDisplay: Apply = (draft, given) => {
  for (const word of given.value.split(/[,:]/)) {
    const { name } = parseDirective(word, given.flag, [
      'map',
      'map-devel',
      'bindings',
      'allocation',
      'parseable',
      'parsable',
    ]);
    if (name === 'allocation') displayHosts(draft, given);
    else if (name.startsWith('pars')) draft.json = true;
    else display(name === 'bindings' ? name : 'map')(draft, given);
  }
};

/** The flags that say what the lines of output look like, and where they go. radixctl attach takes them too. */
export const OUTPUT_FORMAT_FLAGS: readonly LaunchFlag[] = [
  {
    names: ['output'],
    values: ['LIST'],
    help: 'Any of tag, rank, tag-detailed, xml, timestamp, merge-stderr-to-stdout, raw, file=PATH, pattern, dir=PATH, nocopy',
    apply: applyOutput,
  },
  { names: ['tag-output'], help: 'Start each line with [job,rank]<stream>:', apply: outputWord('tag') },
];

export const OUTPUT_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'Output',
  options: [
    ...OUTPUT_FORMAT_FLAGS,
    ...declaredFlags(OUTPUT_OPTIONS),
    {
      names: ['display'],
      values: ['WHAT'],
      help: 'Show the allocation, the map or the bindings',
      apply: applyDisplay,
    },
    { names: ['json'], help: 'Show the map as JSON', apply: (draft) => void (draft.json = true) },
    {
      names: ['q', 'quiet'],
      help: 'Show no warnings and no progress',
      apply: (draft) => void (draft.quiet = true),
    },
    { names: ['xml'], apply: outputWord('xml') },
    { names: ['timestamp-output'], apply: outputWord('timestamp') },
    { names: ['merge-stderr-to-stdout'], apply: outputWord('merge-stderr-to-stdout') },
    { names: ['output-filename'], values: ['FILE'], apply: outputPath('file') },
    { names: ['output-directory'], values: ['DIR'], apply: outputPath('directory') },
    { names: ['display-map', 'display-devel-map', 'print-rank-map'], apply: display('map') },
    { names: ['display-allocation', 'display-devel-allocation'], apply: displayHosts },
    {
      names: ['stream-buffering'],
      values: ['N'],
      apply: set('lineBuffered', (mode, flag) => parseChoice(mode, flag, ['0', '1', '2']) !== '2'),
    },
    { names: ['report-bindings'], apply: display('bindings') },
  ],
};
