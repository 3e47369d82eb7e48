// Prints all that users can rely on.
//
//   npm run surface                   writes the declarations and the options to test/package/surface.txt
//   npm run -s surface -- --names     prints only the names, in the form that test/released keeps for a release
import { readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { inCheckout } from '../checkout.ts';
import { commandOptions } from './commands.ts';
import { Declarations, declarationFile } from './declarations.ts';
import { namesInCommands, namesInModules, type PublicModule } from './names.ts';

/** No import gives these types, but users' scripts read what they describe. */
const JSON_OUTPUT = {
  label: 'radixctl --json',
  file: inCheckout('dist/launcher/ctl/json.d.ts'),
  values: [],
  only: ['RadixctlJson'],
} satisfies PublicModule;

function entryPoints(): Promise<PublicModule[]> {
  const manifest: { exports: Record<string, string> } = JSON.parse(
    readFileSync(inCheckout('package.json'), 'utf8'),
  );
  return Promise.all(
    Object.entries(manifest.exports)
      .filter(([, path]) => path.endsWith('.js'))
      .map(async ([subpath, path]) => ({
        label: `radixrun${subpath.slice(1)}`,
        file: declarationFile(inCheckout(path)),
        values: Object.keys(await import(inCheckout(path))),
      })),
  );
}

function section(title: string, lines: readonly string[]): string {
  return `## ${title}\n\n${lines.join('\n')}\n`;
}

function describeSurface(entries: readonly PublicModule[]): string {
  const declarations = new Declarations();
  const imports = entries.map(({ label, file, values }) => {
    const names = declarations
      .addEntryPoint(file)
      .map((name) => (values.includes(name) ? name : `type ${name}`));
    return section(`import '${label}'`, names);
  });
  for (const name of JSON_OUTPUT.only) declarations.addUnexported(JSON_OUTPUT.file, name);

  const reached = [...declarations.reached.values()].sort((a, b) =>
    `${a.name} ${a.text}` < `${b.name} ${b.text}` ? -1 : 1,
  );
  const textsOf = (wanted: boolean): string[] =>
    reached.filter(({ exported }) => exported === wanted).map(({ text }) => text);
  return [
    '# The public surface of radixrun. Written by `npm run surface`.\n',
    ...imports,
    section('Exported declarations, with the events and error codes', textsOf(true)),
    section(
      'Types without an export: parts of those above, and RadixctlJson for radixctl --json',
      textsOf(false),
    ),
    ...[...commandOptions()].map(([command, options]) => section(command, options)),
  ].join('\n');
}

function listNames(entries: readonly PublicModule[]): string {
  const names = [
    ...namesInModules(inCheckout('.'), [...entries, JSON_OUTPUT]),
    ...namesInCommands(commandOptions()),
  ];
  return `${[...new Set(names)].sort().join('\n')}\n`;
}

const { values, positionals } = parseArgs({
  options: { names: { type: 'boolean' } },
  allowPositionals: true,
});
const [outputPath] = positionals;
const entries = await entryPoints();
if (values.names) process.stdout.write(listNames(entries));
else if (outputPath) writeFileSync(outputPath, describeSurface(entries));
else process.stdout.write(describeSurface(entries));
