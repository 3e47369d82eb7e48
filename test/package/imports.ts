import { dirname, join } from 'node:path';

/** What a source file imports, types too. A file of the project is given as its path from the project's root. */
export function importsOf(path: string, source: string) {
  const found = source.matchAll(/^(?:(?:import|export) [^;'=]*from |import )'(.+)'|\bimport\('(.+?)'\)/gm);
  return [...found]
    .map(([, fixed, lazy]) => (fixed ?? lazy)!)
    .map((target) => (target.startsWith('.') ? join(dirname(path), target) : target));
}

/** One circle for each import that leads back to a file which is being visited. */
export function cyclesIn(graph: Map<string, string[]>) {
  const cycles: string[] = [];
  const done = new Set<string>();
  const visit = (file: string, trail: string[]) => {
    if (trail.includes(file)) cycles.push([...trail.slice(trail.indexOf(file)), file].join(' -> '));
    else if (!done.has(file)) {
      for (const target of new Set(graph.get(file))) visit(target, [...trail, file]);
      done.add(file);
    }
  };
  for (const file of graph.keys()) visit(file, []);
  return cycles;
}
