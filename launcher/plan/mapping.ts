// Parses the values of --map-by, --rank-by and --bind-to, in prterun's syntax.
import type { BindingPolicy, Level, RankBy } from '../../lib/jobs/spec/placement.ts';
import { LaunchError } from '../errors.ts';
import type { PlacementOptions } from '../options/launch-options.ts';
import { parseChoice, parseCount, parseDirective } from '../options/values.ts';

export interface Mapping {
  readonly layout: 'slot' | 'node' | 'seq' | 'rankfile' | 'ppr';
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
  numa: 'numa',
  socket: 'socket',
  package: 'socket',
} as const;
const OBJECTS = Object.keys(LEVELS) as (keyof typeof LEVELS)[];
const MODIFIERS = [
  'oversubscribe',
  'nooversubscribe',
  'pe',
  'file',
  'nolocal',
  'hwtcpus',
  'corecpus',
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

export function parseMapping(options: PlacementOptions): Mapping {
  const mapBy = parseMapBy(options.mapBy ?? '');
  const { layout, pattern, level, modifiers } = mapBy;
  const rankBy =
    options.rankBy === undefined
      ? undefined
      : parseChoice(options.rankBy, '--rank-by', ['slot', 'node', 'fill', ...OBJECTS]);
  const unit = modifiers.has('hwtcpus') || level === 'hwthread' ? 'hwthread' : 'core';
  const oversubscribe = modifiers.has('oversubscribe') || options.oversubscribe === true;
  if (oversubscribe && modifiers.has('nooversubscribe')) {
    throw new LaunchError('oversubscription is both allowed and forbidden');
  }
  const interleave = rankBy !== undefined && !['fill', 'core', 'hwthread'].includes(rankBy);
  return {
    layout,
    pattern,
    file: modifiers.get('file'),
    rankBy: (rankBy ?? layout) === 'node' ? 'node' : 'slot',
    oversubscribe,
    excludesThisMachine: modifiers.has('nolocal'),
    unit,
    ...parseBinding(options.bindTo, mapBy, unit, interleave),
  };
}

function parseMapBy(text: string): MapBy {
  const [first = '', ...words] = text.split(':');
  const policy = parseChoice(first || 'slot', '--map-by', [
    'slot',
    'node',
    'seq',
    'rankfile',
    'ppr',
    ...OBJECTS,
  ]);
  if (policy === 'ppr') {
    const [count = '', object = '', ...rest] = words;
    const ranks = parseCount(count, 'the N of --map-by ppr:N:node');
    const name = parseChoice(object, '--map-by ppr:N', ['node', ...OBJECTS]);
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
  if (policy === 'slot' || policy === 'node' || policy === 'seq' || policy === 'rankfile') {
    return { layout: policy, pattern: undefined, level: 'host', isDefault: first === '', modifiers };
  }
  return { layout: 'slot', pattern: undefined, level: LEVELS[policy], isDefault: false, modifiers };
}

function parseModifiers(words: readonly string[], policy: string): Modifiers {
  const modifiers: Modifiers = new Map();
  // A path can hold colons and commas, so only a known word ends it.
  const next = new RegExp(`[:,](?=(?:${MODIFIERS.join('|')})(?:[=:,]|$))`, 'i');
  const parts = words.join(':').split(next);
  for (const part of parts.flatMap((text) => (/^file=/i.test(text) ? [text] : text.split(/[:,]/)))) {
    if (part === '') continue;
    const { name, value } = parseDirective(part, '--map-by', MODIFIERS);
    const takesValue = name === 'pe' || name === 'file';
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

/** Mapping by an object, or giving PE, asks for binding as well. */
function parseBinding(
  text: string | undefined,
  { level, pattern, isDefault, modifiers }: MapBy,
  unit: Mapping['unit'],
  interleave: boolean,
): Pick<Mapping, 'binding' | 'bindingIs'> {
  const [first = '', ...words] = (text ?? '').split(/[:,]/);
  const target = first === '' ? undefined : parseChoice(first, '--bind-to', ['none', ...OBJECTS]);
  const qualifiers = words.map(
    (word) => parseDirective(word, '--bind-to', ['overload-allowed', 'no-overload', 'if-supported']).name,
  );
  if (target === 'none') return { binding: undefined, bindingIs: 'never' };
  const pe = modifiers.get('pe');
  const bindTo = target ? LEVELS[target] : pe === undefined ? level : unit;
  const asked = target !== undefined || pe !== undefined;
  const bindingIs = asked && !qualifiers.includes('if-supported') ? 'required' : 'optional';
  if (bindTo === 'host') return { binding: undefined, bindingIs };
  const binding: BindingPolicy = {
    spreadOver: isDefault ? bindTo : level,
    ranksPerObject: level === 'socket' || level === 'numa' ? pattern?.ranks : undefined,
    interleave,
    unit: bindTo === 'hwthread' && level === 'host' ? 'hwthread' : unit,
    width: pe === undefined ? 1 : parseCount(pe, 'PE'),
    bindTo,
    overload: qualifiers.includes('overload-allowed'),
  };
  return { binding, bindingIs };
}
