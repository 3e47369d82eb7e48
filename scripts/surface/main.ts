// Prints all that users can rely on. `npm run surface` keeps it as test/package/surface.txt.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { commandOptions } from './commands.js';
import { Declarations } from './declarations.js';

const [outputPath] = process.argv.slice(2);
const inPackage = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const section = (title, lines) => `## ${title}\n\n${lines.join('\n')}\n`;

const { exports } = JSON.parse(readFileSync(inPackage('package.json'), 'utf8'));
const declarations = new Declarations();
const sections = ['# The public surface of radixrun. Written by `npm run surface`.\n'];

for (const [subpath, path] of Object.entries(exports).filter(([, path]) => path.endsWith('.js'))) {
  const values = await import(inPackage(path));
  const names = declarations.enter(inPackage(path)).map((name) => (name in values ? name : `type ${name}`));
  sections.push(section(`import 'radixrun${subpath.slice(1)}'`, names));
}

// No import gives these, but scripts read them.
declarations.reach(inPackage('dist/launcher/ctl/commands/json.js'), 'RadixctlJson');

const reached = [...declarations.reached.values()].sort((a, b) =>
  `${a.name} ${a.text}` < `${b.name} ${b.text}` ? -1 : 1,
);
const textsOf = (wanted) => reached.filter(({ exported }) => exported === wanted).map(({ text }) => text);
sections.push(section('Exported declarations, with the events and error codes', textsOf(true)));
sections.push(
  section(
    'Types without an export: parts of those above, and RadixctlJson for radixctl --json',
    textsOf(false),
  ),
);
for (const [command, options] of commandOptions()) sections.push(section(command, options));

if (outputPath) writeFileSync(outputPath, sections.join('\n'));
else process.stdout.write(sections.join('\n'));
