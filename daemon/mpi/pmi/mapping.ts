/** First node, number of nodes, and ranks on each. */
type Block = [first: number, nodes: number, each: number];

/** The value of `PMI_process_mapping`, from each rank's node. MPI repeats the list until all ranks are placed. */
export function processMapping(nodes: readonly number[]): string {
  const blocks: Block[] = [];
  for (const [node, count] of runLengths(nodes.slice(0, periodOf(nodes)))) {
    const last = blocks.at(-1);
    if (last && last[0] + last[1] === node && last[2] === count) last[1]++;
    else blocks.push([node, 1, count]);
  }
  return `(vector,${blocks.map((block) => `(${block.join(',')})`).join(',')})`;
}

function runLengths(nodes: readonly number[]): [node: number, count: number][] {
  const runs: [number, number][] = [];
  for (const node of nodes) {
    const last = runs.at(-1);
    if (last?.[0] === node) last[1]++;
    else runs.push([node, 1]);
  }
  return runs;
}

/** The length of the shortest prefix that gives the list when repeated, by Knuth, Morris and Pratt's borders. */
function periodOf(nodes: readonly number[]): number {
  const borders = [0];
  let border = 0;
  for (let at = 1; at < nodes.length; at++) {
    while (border > 0 && nodes[at] !== nodes[border]) border = borders[border - 1] ?? 0;
    if (nodes[at] === nodes[border]) border++;
    borders.push(border);
  }
  return nodes.length - border;
}
