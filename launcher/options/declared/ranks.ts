/** The options that say what the ranks run and get, and where their output goes. */
import { Readable, Writable } from 'node:stream';
import { LIST, STRING, SWITCH, TEXT } from '../../../daemon/cli/kinds.ts';
import * as v from '../../../lib/valibot.ts';
import { conforms, oneOf, plainObject, type Schema } from '../../../lib/validation.ts';
import type { ProgramOptions, VariableEdit } from '../launch-options.ts';
import { count } from '../values.ts';
import type { Section } from './table.ts';

/** `v.record` would skip a variable that is named `constructor`, so the entries are checked as pairs. */
const VARIABLE_PAIRS = v.array(v.tuple([v.pipe(v.string(), v.regex(/^[^=\0]+$/)), STRING]));

const VARIABLES = v.custom<Readonly<Record<string, string>>>(
  (value) => conforms(plainObject, value) && conforms(VARIABLE_PAIRS, Object.entries(value)),
  'an object of strings, with no = in a name',
);

const VARIABLE_EDITS: Schema<readonly VariableEdit[]> = v.array(
  v.object({
    action: oneOf('prepend', 'append', 'unset'),
    name: v.pipe(v.string(), v.regex(/^[^=\0]+$/, 'a name with no =')),
    value: v.optional(STRING),
    separator: v.optional(STRING),
  }),
  'an array of objects',
);

const COMMAND: Schema<readonly string[]> = v.array(STRING, 'an array of strings');

/** Each program is then checked against the options that are `perProgram`. */
const PROGRAMS: Schema<readonly ProgramOptions[]> = v.array(plainObject, 'an array of objects');

const INHERIT_OR_IGNORE = oneOf('inherit', 'ignore');

const DESTINATION = v.union([INHERIT_OR_IGNORE, v.instance(Writable)], "'inherit', 'ignore' or a Writable");

const SOURCE = v.union(
  [INHERIT_OR_IGNORE, v.instance(Uint8Array<ArrayBufferLike>), v.instance(Readable)],
  "'inherit', 'ignore', a Uint8Array or a Readable",
);

export const RANK_OPTIONS = {
  cwd: {
    names: ['wdir', 'wd'],
    kind: TEXT,
    placeholder: 'DIR',
    perProgram: true,
    help: 'Start the ranks in DIR. By default, in this directory',
  },
  preloadFiles: {
    names: ['preload-files'],
    kind: LIST,
    help: 'Send files to the hosts, and start the ranks among them',
  },
  preloadBinary: {
    names: ['s', 'preload-binary'],
    kind: SWITCH,
    perProgram: true,
    help: 'Send the program to the hosts',
  },
  lineBuffered: {
    names: ['line-buffered'],
    kind: SWITCH,
    help: 'Make C programs write each line as it ends, as they do on a terminal',
  },
  command: { kind: { schema: COMMAND }, perProgram: true },
  programs: { kind: { schema: PROGRAMS } },
  env: { kind: { schema: VARIABLES }, perProgram: true },
  editEnv: { kind: { schema: VARIABLE_EDITS }, perProgram: true },
  forwardEnv: { kind: LIST, perProgram: true },
  stdin: { kind: { schema: SOURCE } },
  stdinTo: { kind: { schema: v.union([count(0).schema, v.literal('all')], "a rank's number or 'all'") } },
  signal: { kind: { schema: v.instance(AbortSignal, 'an AbortSignal') } },
} satisfies Section;

export const OUTPUT_OPTIONS = {
  eventsFile: {
    names: ['events'],
    kind: TEXT,
    placeholder: 'FILE',
    help: 'Write what happens to FILE, as JSON lines',
  },
  doNotLaunch: {
    names: ['do-not-launch'],
    kind: SWITCH,
    help: 'Show the map and stop, without contacting a host',
  },
  reportHosts: { kind: SWITCH },
  // On a command line these are words of --output.
  stdout: { kind: { schema: DESTINATION } },
  stderr: { kind: { schema: DESTINATION } },
  tag: { kind: { schema: oneOf('job', 'rank', 'detailed', 'fullname', 'short', 'xml') } },
  timestamp: { kind: SWITCH },
  mergeStderr: { kind: SWITCH },
  raw: { kind: SWITCH },
  outputFile: { kind: TEXT },
  outputPattern: { kind: SWITCH },
  outputDir: { kind: TEXT },
} satisfies Section;
