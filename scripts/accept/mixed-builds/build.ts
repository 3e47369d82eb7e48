import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';

/** What users get of a built checkout, as absolute paths. */
export interface Build {
  readonly name: string;
  /** The module of `import 'radixrun'`. */
  readonly library: string;
  readonly commands: Readonly<Record<'radixrun' | 'radixctl' | 'radixd', string>>;
}

/** The first build starts the overlay or the DVM. */
export type BuildPair = readonly [first: Build, second: Build];

/** It goes by the checkout's package.json, because the layout of dist/ differs between releases. */
export function readBuild(name: string, checkout: string): Build {
  const { exports, bin }: { exports: { '.': string }; bin: Build['commands'] } = JSON.parse(
    readFileSync(resolve(checkout, 'package.json'), 'utf8'),
  );
  const built = (file: string): string => {
    const path = resolve(checkout, file);
    if (!existsSync(path)) throw new Error(`${path} is missing: run \`npm run build\` in ${checkout}`);
    return path;
  };
  return {
    name,
    library: built(exports['.']),
    commands: { radixrun: built(bin.radixrun), radixctl: built(bin.radixctl), radixd: built(bin.radixd) },
  };
}
