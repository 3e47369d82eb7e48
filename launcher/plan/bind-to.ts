// Parses the values of --bind-to and --cpu-set, whose meaning depends on --map-by.
import type { BindingPolicy, CoreRange, Level } from '../../lib/jobs/spec/placement.ts';
import { LaunchError, within } from '../errors.ts';
import { parseCores } from '../hosts/rankfile.ts';
import type { PlacementOptions } from '../options/launch-options.ts';
import { parseCount, parseDirective } from '../options/values.ts';
import { LEVELS, OBJECTS, parseName } from './objects.ts';

export interface RankBinding {
  readonly binding: BindingPolicy | undefined;
  /** `optional`: ranks that cannot be bound run unbound. `never`: not even a rankfile binds. */
  readonly bindingIs: 'required' | 'optional' | 'never';
}

/** What --map-by and --rank-by have said. */
interface MappedTo extends Pick<BindingPolicy, 'ranksPerObject' | 'unit' | 'interleave'> {
  /** The kind of object that ranks are spread over inside a host. */
  readonly level: Level;
  /** No policy was named, so the ranks are spread over what they are bound to. */
  readonly isDefault: boolean;
  readonly modifiers: ReadonlyMap<string, string>;
}

const QUALIFIERS = ['overload-allowed', 'no-overload', 'if-supported', 'limit', 'ordered'] as const;

/** Mapping by an object, or giving PE or a set of CPUs, asks for binding as well. */
export function parseBinding(
  options: PlacementOptions,
  { level, ranksPerObject, isDefault, modifiers, unit, interleave }: MappedTo,
): RankBinding {
  // MPICH writes a rank's number of cores as in `core:4`.
  const [, text = options.bindTo ?? '', width] = /^(core|hwthread):(\d+)$/i.exec(options.bindTo ?? '') ?? [];
  const [first = '', ...words] = text.split(/[:,]/);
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
  const pe = width ?? modifiers.get('pe');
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
    ranksPerObject: holdsUnits ? (limit ?? ranksPerObject) : undefined,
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
