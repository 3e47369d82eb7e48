// Parses the values of --map-by and --rank-by, in prterun's syntax.
import type { Level, RankBy } from '../../lib/jobs/spec/placement.ts';
import { LaunchError } from '../errors.ts';
import type { PlacementOptions, ProgramOptions } from '../options/launch-options.ts';
import { parseChoice, parseCount, parseDirective } from '../options/values.ts';
import { parseBinding, type RankBinding } from './bind-to.ts';
import { LEVELS, OBJECTS, parseName } from './objects.ts';

export interface Mapping extends RankBinding {
  readonly layout: 'slot' | 'node' | 'cycle' | 'seq' | 'rankfile' | 'ppr';
  /** For `ppr`: this many ranks on each such object. */
  readonly pattern: { readonly ranks: number; readonly per: Level } | undefined;
  /** For `seq` and `rankfile`. */
  readonly file: string | undefined;
  readonly rankBy: RankBy;
  readonly oversubscribe: boolean;
  readonly excludesThisMachine: boolean;
  /** A host without a slot count has one slot for each of these. */
  readonly unit: 'core' | 'hwthread';
}

/** Whether a list names each rank's host, so that nothing is left to choose. */
export function isPinned({ layout }: Mapping): boolean {
  return layout === 'seq' || layout === 'rankfile';
}

const LAYOUTS = ['slot', 'node', 'cycle', 'seq', 'rankfile'] as const;
const MODIFIERS = [
  'oversubscribe',
  'nooversubscribe',
  'pe',
  'file',
  'nolocal',
  'hwtcpus',
  'corecpus',
  'pe-list',
  'ordered',
  'span',
  // No job spawns another, so these two change nothing.
  'inherit',
  'noinherit',
] as const;

type Modifiers = Map<(typeof MODIFIERS)[number], string>;

interface MapBy {
  readonly layout: Mapping['layout'];
  readonly pattern: Mapping['pattern'];
  /** The kind of object that ranks are spread over inside a host. */
  readonly level: Level;
  /** No policy was named, so the ranks are spread over what they are bound to. */
  readonly isDefault: boolean;
  readonly modifiers: Modifiers;
}

/** `programs` have the job's defaults filled in. */
export function parseMappings(
  options: PlacementOptions,
  programs: readonly ProgramOptions[],
): { job: Mapping; byProgram: Mapping[] } {
  const distinct = new Map<string, Mapping>();
  const byProgram = programs.map(({ mapBy, bindTo, cpuSet }) => {
    const mapping = parseMapping({ ...options, mapBy, bindTo, cpuSet });
    const key = JSON.stringify(mapping);
    if (!distinct.has(key)) distinct.set(key, mapping);
    return distinct.get(key) as Mapping;
  });
  const [first = parseMapping(options), ...others] = distinct.values();
  if (others.length === 0) return { job: first, byProgram };
  if (
    [first, ...others].some(isPinned) &&
    others.some(({ layout, file }) => layout !== first.layout || file !== first.file)
  )
    throw new LaunchError(
      '--map-by seq and rankfile hold for the whole job: give them once, before the first program',
    );
  if (!first.excludesThisMachine && others.some(({ excludesThisMachine }) => excludesThisMachine))
    throw new LaunchError('NOLOCAL holds for the whole job: give it before the first program');
  const oversubscribe = byProgram.some((mapping) => mapping.oversubscribe);
  return { job: { ...first, oversubscribe, pattern: undefined, binding: undefined }, byProgram };
}

export function parseMapping(options: PlacementOptions): Mapping {
  const mapBy = parseMapBy(options.mapBy ?? '');
  const { layout, pattern, level, modifiers } = mapBy;
  const rankBy =
    options.rankBy === undefined
      ? undefined
      : parseChoice(options.rankBy, '--rank-by', ['slot', 'node', 'fill', 'span', ...OBJECTS]);
  const unit = modifiers.has('hwtcpus') || level === 'hwthread' ? 'hwthread' : 'core';
  const oversubscribe = modifiers.has('oversubscribe') || options.oversubscribe === true;
  if (oversubscribe && modifiers.has('nooversubscribe')) {
    throw new LaunchError('oversubscription is both allowed and forbidden');
  }
  const interleave = rankBy !== undefined && !['fill', 'core', 'hwthread'].includes(rankBy);
  return {
    // To span the hosts is to give each an even share, and still number the ranks host by host.
    layout: layout === 'slot' && modifiers.has('span') ? 'node' : layout,
    pattern,
    file: modifiers.get('file'),
    rankBy: rankBy === 'span' || (rankBy ?? layout) === 'node' ? 'node' : 'slot',
    oversubscribe: oversubscribe || layout === 'cycle',
    excludesThisMachine: modifiers.has('nolocal'),
    unit,
    ...parseBinding(options, { ...mapBy, ranksPerObject: pattern?.ranks, unit, interleave }),
  };
}

function parseMapBy(text: string): MapBy {
  const [first = '', ...words] = text.replace(/^(?=pe-list=)/i, ':').split(':');
  const policy = parseName(first || 'slot', '--map-by', [...LAYOUTS, 'ppr', ...OBJECTS]);
  if (policy === 'ppr') {
    const [count = '', object = '', ...rest] = words;
    const ranks = parseCount(count, 'the N of --map-by ppr:N:node');
    const name = parseName(object, '--map-by ppr:N', ['node', ...OBJECTS]);
    const per = name === 'node' ? 'host' : LEVELS[name];
    return {
      layout: policy,
      pattern: { ranks, per },
      level: per,
      isDefault: false,
      modifiers: parseModifiers(rest, policy),
    };
  }
  const modifiers = parseModifiers(words, policy);
  if (isLayout(policy)) {
    const isDefault = first === '' || policy === 'cycle';
    return { layout: policy, pattern: undefined, level: 'host', isDefault, modifiers };
  }
  return { layout: 'slot', pattern: undefined, level: LEVELS[policy], isDefault: false, modifiers };
}

function isLayout(policy: string): policy is (typeof LAYOUTS)[number] {
  return LAYOUTS.some((layout) => layout === policy);
}

function parseModifiers(words: readonly string[], policy: string): Modifiers {
  const modifiers: Modifiers = new Map();
  // A path or a list of cores can hold colons and commas, so only a known word ends it.
  const next = new RegExp(`[:,](?=(?:${MODIFIERS.join('|')})(?:[=:,]|$))`, 'i');
  const parts = words.join(':').split(next);
  for (const part of parts.flatMap((text) =>
    /^(?:file|pe-list)=/i.test(text) ? [text] : text.split(/[:,]/),
  )) {
    if (part === '') continue;
    const { name, value } = parseDirective(part, '--map-by', MODIFIERS);
    const takesValue = name === 'pe' || name === 'file' || name === 'pe-list';
    if (takesValue !== Boolean(value)) {
      throw new LaunchError(
        `${name} in --map-by ${takesValue ? `needs a value: ${name}=…` : 'takes no value'}`,
      );
    }
    modifiers.set(name, value ?? '');
  }
  if (policy === 'rankfile' ? !modifiers.has('file') : policy !== 'seq' && modifiers.has('file')) {
    throw new LaunchError('file=PATH is needed by --map-by rankfile, and allowed only there and with seq');
  }
  return modifiers;
}
