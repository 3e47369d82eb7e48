import { judge, type Result } from './comparison.ts';
import { figure } from './report.ts';

const ROW = 26;
const LABEL_WIDTH = 470;
const PIXELS_PER_DOUBLING = 42;
const [MIN_DOUBLINGS, MAX_DOUBLINGS] = [-4, 5];
const WIDTH = LABEL_WIDTH + (MAX_DOUBLINGS - MIN_DOUBLINGS) * PIXELS_PER_DOUBLING + 60;

function xOf(advantage: number): number {
  const doublings = Math.min(Math.max(Math.log2(advantage), MIN_DOUBLINGS), MAX_DOUBLINGS);
  return Math.round(LABEL_WIDTH + (doublings - MIN_DOUBLINGS) * PIXELS_PER_DOUBLING);
}

function label(x: number, y: number, anchor: string, content: string): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;
}

/** One bar for each target: how many times better than its peer radixrun is, with a tick at the target. */
export function chart(results: readonly Result[]): string {
  const bars = results.flatMap((result) => {
    if ('rows' in result) return [];
    const upright = (ratio: number): number => (result.better === 'lower' ? 1 / ratio : ratio);
    return (result.targets ?? []).flatMap((target) => {
      const verdict = judge(result, target);
      const how = result.targets?.some(({ ours }) => ours !== target.ours) ? ` by ${target.ours}` : '';
      const title = `${result.title}${how}, against ${target.peer}`;
      return verdict
        ? { title, met: verdict.met, advantage: upright(verdict.ratio), goal: upright(target.factor) }
        : [];
    });
  });
  const height = (bars.length + 2) * ROW;
  const even = xOf(1);
  const rows = bars.flatMap(({ title, met, advantage, goal }, at) => {
    const [x, y] = [xOf(advantage), (at + 1.5) * ROW];
    return [
      label(LABEL_WIDTH - 8, y + 13, 'end', title),
      `<rect x="${Math.min(x, even)}" y="${y}" width="${Math.abs(x - even)}" height="17" fill="${met ? '#2a7f62' : '#c4552d'}"/>`,
      `<path d="M${xOf(goal)} ${y - 2}v21" stroke="#111" stroke-width="2"/>`,
      label(Math.max(x, even, xOf(goal)) + 6, y + 13, 'start', `${figure(advantage)}×`),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    label(WIDTH / 2, 20, 'middle', 'Times better than the peer (log scale). The black tick is the target.'),
    `<path d="M${even} ${ROW}V${height}" stroke="#999"/>`,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
