/** The flags for output. Most of its options are words of prterun's --output, and have no flag of their own. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { LaunchError } from '../../errors.ts';
import { OUTPUT_OPTIONS } from '../../options/declared/ranks.ts';
import { parseBoolean, parseDirective } from '../../options/values.ts';
import { type Apply, declaredFlags, fixed, type LaunchFlag, sameAs } from '../draft.ts';

const OUTPUT_WORDS: Readonly<Record<string, Apply>> = {
  tag: fixed('tag', 'job'),
  rank: fixed('tag', 'rank'),
  'tag-detailed': fixed('tag', 'detailed'),
  'tag-fullname': fixed('tag', 'fullname'),
  timestamp: fixed('timestamp', true),
  'merge-stderr-to-stdout': fixed('mergeStderr', true),
  raw: fixed('raw', true),
  file: sameAs('outputFile'),
  filename: sameAs('outputFile'),
  directory: sameAs('outputDir'),
  copy: ({ options }) => void Object.assign(options, { stdout: undefined, stderr: undefined }),
  nocopy: ({ options }) => void Object.assign(options, { stdout: 'ignore', stderr: 'ignore' }),
};

/** A qualifier can follow a colon, as in `dir=logs:nocopy`. Any other colon is part of a path. */
const applyOutput: Apply = (draft, { flag, value: words }) => {
  for (const word of words.split(/,|:(?=(?:nocopy|copy|raw)(?:[,:]|$))/i)) {
    const { name, value = '' } = parseDirective(word, flag, Object.keys(OUTPUT_WORDS));
    const takesPath = /^(?:file|dir)/.test(name);
    if (takesPath && value === '') throw new LaunchError(`${flag} ${word} needs a path, as in ${name}=logs`);
    if (takesPath || parseBoolean(value || 'true', `${flag} ${name}`))
      OUTPUT_WORDS[name]?.(draft, { flag, value, second: '' });
  }
};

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

const applyDisplay: Apply = (draft, given) => {
  for (const word of given.value.split(',')) {
    const { name } = parseDirective(word, given.flag, ['map', 'map-devel', 'bindings']);
    display(name === 'bindings' ? name : 'map')(draft, given);
  }
};

/** The flags that say what the lines of output look like, and where they go. radixctl attach takes them too. */
export const OUTPUT_FORMAT_FLAGS: readonly LaunchFlag[] = [
  {
    names: ['output'],
    values: ['LIST'],
    help: 'Any of tag, rank, tag-detailed, timestamp, merge-stderr-to-stdout, raw, file=PATH, dir=PATH, nocopy',
    apply: applyOutput,
  },
  { names: ['tag-output'], help: 'Start each line with [job,rank]<stream>:', apply: outputWord('tag') },
];

export const OUTPUT_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'Output',
  options: [
    ...OUTPUT_FORMAT_FLAGS,
    ...declaredFlags(OUTPUT_OPTIONS),
    { names: ['display'], values: ['WHAT'], help: 'Show the map or the bindings', apply: applyDisplay },
    { names: ['json'], help: 'Show the map as JSON', apply: (draft) => void (draft.json = true) },
    { names: ['timestamp-output'], apply: outputWord('timestamp') },
    { names: ['merge-stderr-to-stdout'], apply: outputWord('merge-stderr-to-stdout') },
    { names: ['output-filename'], values: ['FILE'], apply: outputWord('file') },
    { names: ['output-directory'], values: ['DIR'], apply: outputWord('directory') },
    { names: ['display-map', 'display-devel-map'], apply: display('map') },
    { names: ['report-bindings'], apply: display('bindings') },
  ],
};
