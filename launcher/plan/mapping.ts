// Parses the values of --map-by, --rank-by, --bind-to and --cpu-set, in prterun's syntax.
import type { BindingPolicy, CoreRange, Level, RankBy } from '../../lib/jobs/spec/placement.ts';
import { LaunchError, within } from '../errors.ts';
import { parseCores } from '../hosts/rankfile.ts';
import type { PlacementOptions, ProgramOptions } from '../options/launch-options.ts';
import { parseChoice, parseCount, parseDirective } from '../options/values.ts';

export interface Mapping {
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
  readonly binding: BindingPolicy | undefined;
  /** `optional`: ranks that cannot be bound run unbound. `never`: not even a rankfile binds. */
  readonly bindingIs: 'required' | 'optional' | 'never';
}

/** Whether a list names each rank's host, so that nothing is left to choose. */
export function isPinned({ layout }: Mapping): boolean {
  return layout === 'seq' || layout === 'rankfile';
}

const LEVELS = {
  hwthread: 'hwthread',
  core: 'core',
  // Each core has a first-level cache of its own.
  l1cache: 'core',
  l2cache: 'l2cache',
  l3cache: 'l3cache',
  numa: 'numa',
  socket: 'socket',
  package: 'socket',
} as const;
const OBJECTS = Object.keys(LEVELS) as (keyof typeof LEVELS)[];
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

const QUALIFIERS = ['overload-allowed', 'no-overload', 'if-supported', 'limit', 'ordered'] as const;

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
    ...parseBinding(options, mapBy, unit, interleave),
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

/** A name may be cut short, as in `l3`. */
function parseName<const T extends string>(text: string, what: string, names: readonly T[]): T {
  return text === '' || text.includes('=')
    ? parseChoice(text, what, names)
    : parseDirective(text, what, names).name;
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

/** Mapping by an object, or giving PE or a set of CPUs, asks for binding as well. */
function parseBinding(
  options: PlacementOptions,
  { level, pattern, isDefault, modifiers }: MapBy,
  unit: Mapping['unit'],
  interleave: boolean,
): Pick<Mapping, 'binding' | 'bindingIs'> {
  const [first = '', ...words] = (options.bindTo ?? '').split(/[:,]/);
  const target = first === '' ? undefined : parseName(first, '--bind-to', ['none', 'cpu-list', ...OBJECTS]);
  const qualifiers = new Map(
    words
      .map((word) => parseDirective(word, '--bind-to', QUALIFIERS))
      .map(({ name, value }) => [name, value]),
  );
  const isOrdered = modifiers.has('ordered') || qualifiers.has('ordered');
  const cpuSet = parseCpuSet(modifiers.get('pe-list') ?? options.cpuSet, isOrdered);
  if (!cpuSet && (isOrdered || target === 'cpu-list'))
    throw new LaunchError('cpu-list and ordered need a list of cores: add --cpu-set');
  if (target === 'none' && !cpuSet) return { binding: undefined, bindingIs: 'never' };
  const pe = modifiers.get('pe');
  const implied = pe !== undefined || isOrdered ? unit : level;
  const bindTo = target === 'none' ? 'host' : target && target !== 'cpu-list' ? LEVELS[target] : implied;
  const asked = target !== undefined || pe !== undefined || cpuSet !== undefined;
  const bindingIs = asked && !qualifiers.has('if-supported') ? 'required' : 'optional';
  if (bindTo === 'host' && !cpuSet) return { binding: undefined, bindingIs };
  const limit = qualifiers.has('limit') ? parseCount(qualifiers.get('limit') ?? '', 'LIMIT') : undefined;
  const spreadOver = isDefault || limit !== undefined ? bindTo : level;
  const holdsUnits = !['hwthread', 'core', 'host'].includes(spreadOver);
  const binding: BindingPolicy = {
    spreadOver,
    ranksPerObject: holdsUnits ? (limit ?? pattern?.ranks) : undefined,
    interleave,
    unit: bindTo === 'hwthread' && level === 'host' && !cpuSet ? 'hwthread' : unit,
    width: pe === undefined ? 1 : parseCount(pe, 'PE'),
    bindTo,
    overload: qualifiers.has('overload-allowed'),
    cpuSet,
  };
  return { binding, bindingIs };
}

function parseCpuSet(text: string | undefined, isOrdered: boolean): CoreRange[] | undefined {
  if (text === undefined) return undefined;
  const ranges = within('--cpu-set', () => parseCores(text));
  const isAscending = ranges.every(
    ({ socket = 0, first }, index) =>
      (socket - (ranges[index - 1]?.socket ?? 0) || first - (ranges[index - 1]?.first ?? 0)) >= 0,
  );
  if (isOrdered && !isAscending)
    throw new LaunchError('ordered binds ranks to cores in rising order: for another, use --rankfile');
  return ranges;
}
