// docs/limits.md must follow the code. It writes a limit as a value, and then the constant's name in a comment.
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { inRepository } from '../support/files.ts';
import { filesIn, readProjectFile } from '../support/sources.ts';

const SOURCES = ['lib', 'daemon', 'launcher', 'sim']
  .flatMap((layer) => filesIn(layer, '.ts'))
  .map((path) => ({ path, text: readProjectFile(path) }));

/** The page leaves these out. They tune how work is batched, polled or repeated, and a user cannot run into them. */
const TUNING = `
  adoptMs batchBytes noticeMs batchInputs chunkOverheadBytes fullBatchBytes joinContacts lazyMs lingerPollMs
  outputMessageBytes parcelBatchMs parcelHosts parcelWaitMs pieceBytes pingsInSilence pipeBytes resendMs restMs
  sendBufferBytes smallBatches snapshotWaitMs keepersAtOnce unnamedConnections unopenedMs staggerMs waveMs
  MPI_LIMITS.roundBytes MPI_LIMITS.windowBytes`
  .trim()
  .split(/\s+/);

const UNITS = {
  bytes: 1,
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  ms: 1,
  s: 1000,
  min: 60_000,
  days: 86_400_000,
};

type Limit = { name: string; value: number; owner?: string };

function limitsOnPage(page: string): Limit[] {
  return [...page.matchAll(/(?:(\d[\d,]*)(?: (\w+))?)?<!--(\w+)-->/g)].map(
    ([, digits, unit = 'bytes', name]) => ({
      name: name!,
      value: Number(digits?.replaceAll(',', '')) * UNITS[unit],
    }),
  );
}

/** The numbers that a limits.ts exports, and those of any other exported object whose name ends in LIMITS. */
async function limitsInCode(): Promise<Limit[]> {
  const limits: Limit[] = [];
  for (const { path, text } of SOURCES) {
    const isLimitsFile = path.endsWith('/limits.ts');
    if (!isLimitsFile && !/^export const \w*LIMITS\b/m.test(text)) continue;
    // A file that only passes on another's limits would count them twice.
    const exports = Object.entries(await import(inRepository(path))).filter(([name]) =>
      text.includes(`const ${name}`),
    );
    for (const [owner, exported] of exports.filter(([name]) => isLimitsFile || name.endsWith('LIMITS'))) {
      const fields = typeof exported === 'number' ? { [owner]: exported } : (exported as object);
      for (const [name, value] of Object.entries(fields)) limits.push({ name, value, owner });
    }
  }
  return limits.filter(({ name, owner }) => !TUNING.includes(name) && !TUNING.includes(`${owner}.${name}`));
}

/** The page may also name a constant that one file keeps to itself, if that is written as plain arithmetic. */
function isPrivateConstant({ name, value }: Limit) {
  const declaration = new RegExp(`^const ${name} = ([\\d_ *+-]+);$`, 'm');
  return SOURCES.some(({ text }) => {
    const arithmetic = declaration.exec(text)?.[1];
    return arithmetic !== undefined && runInNewContext(arithmetic) === value;
  });
}

/** Two tables may use one name, so each limit of the code uses up one mention on the page. */
function differences(code: Limit[], page: Limit[]) {
  const unmatched = [...page];
  const found: string[] = [];
  for (const { name, value, owner } of code) {
    const index = unmatched.findIndex((limit) => limit.name === name && limit.value === value);
    if (index >= 0) unmatched.splice(index, 1);
    else found.push(`the page lacks ${owner}.${name} = ${value}`);
  }
  const stale = unmatched.filter((limit) => !isPrivateConstant(limit));
  return [...found, ...stale.map(({ name, value }) => `the code lacks ${name} = ${value}`)];
}

test('the page has each limit of the code, with its value, and no other', async () => {
  expect(differences(await limitsInCode(), limitsOnPage(readProjectFile('docs/limits.md')))).toEqual([]);
});

test('a limit that is changed, added or removed is noticed', () => {
  const page = limitsOnPage('1,024 KiB<!--same-->, 2 s<!--changed-->, 3<!--removed-->, 7<!--MAX_SEED-->');
  const code = Object.entries({ same: 2 ** 20, changed: 3000, added: 4 });
  expect(
    differences(
      code.map(([name, value]) => ({ name, value, owner: 'X' })),
      page,
    ),
  ).toEqual([
    'the page lacks X.changed = 3000',
    'the page lacks X.added = 4',
    'the code lacks changed = 2000',
    'the code lacks removed = 3',
    'the code lacks MAX_SEED = 7',
  ]);
});
