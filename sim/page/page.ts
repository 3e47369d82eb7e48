import { describeViolation } from '../check/index.ts';
import type { Life } from '../history/observation.ts';
import { describePlan, replayCommand } from '../trace/report.ts';
import { describeEvent, milestones, type Trace } from '../trace/trace.ts';
import { conditionOf, TreeLayouts } from './layouts.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';

/** One self-contained page that steps through a history. It depends on the trace alone. */
export function renderPage(trace: Trace): string {
  const title = escapeHtml(describePlan(trace.plan));
  const problems = trace.violations.map(
    (violation) => `<li>${escapeHtml(describeViolation(violation))}</li>`,
  );
  const verdict =
    problems.length > 0
      ? `<ul id="verdict" class="bad">${problems.join('')}</ul>`
      : '<p id="verdict">No guarantee was broken.</p>';
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="radixrun history page 1">
<link rel="icon" href="data:,">
<title>radixrun: ${title}</title>
<style>${STYLE}</style>
<header><h1>${title}</h1>${verdict}</header>
<nav aria-label="Steps">
  <button id="back" title="Left arrow">Back</button>
  <button id="play">Play</button>
  <button id="next" title="Right arrow">Next</button>
  <input id="position" type="range" min="0" aria-label="Position in the history">
  <label>Show <select id="detail">
    <option value="0">faults and views</option>
    <option value="1">calls and messages too</option>
    <option value="2">every frame</option>
  </select></label>
</nav>
<main>
  <figure>
    <figcaption aria-live="polite"><b id="clock"></b> <span id="caption"></span></figcaption>
    <svg id="tree" role="img" aria-label="The tree of daemons"><g id="edges"></g><g id="daemons"></g><g id="frames"></g></svg>
    <p id="legend">
      <span class="well">up to date</span><span class="behind">in an older view</span><span class="promoted">promoted</span>
      <span class="hurt">out of reach</span><span class="dead">dead</span><span class="frame">frame in flight</span>
    </p>
  </figure>
  <ol id="events" aria-label="Events"></ol>
</main>
<footer><code>${escapeHtml(replayCommand(trace.plan))}</code></footer>
<script id="history" type="application/json">${JSON.stringify(pageData(trace)).replaceAll('<', '\\u003c')}</script>
<script>${SCRIPT}</script>
</html>
`;
}

function pageData(trace: Trace): object {
  const trees = new TreeLayouts(trace);
  const major = new Set(milestones(trace));
  const ups = trace.events.filter((event) => event.type === 'up');
  const round = (ms: number): number => Number(ms.toFixed(3));
  const events = trace.events.map((event) => {
    const holderOf = (rank: number): Life | undefined => {
      const holders = ups.filter((up) => up.rank === rank);
      return (holders.find((up) => up.atMs >= event.atMs) ?? holders.at(-1))?.life;
    };
    return {
      atMs: round(event.atMs),
      type: event.type,
      detail: major.has(event) ? 0 : event.type === 'frame' || event.type === 'note' ? 2 : 1,
      text: describeEvent(event, trace.names),
      life: 'life' in event ? event.life : undefined,
      ...(event.type === 'view' && { layout: trees.layoutOf(event.view, holderOf) }),
      ...(event.type === 'harm' && { condition: conditionOf(event.harm) }),
      ...(event.type === 'closed' && {
        condition: { word: event.reason === 'closed' ? 'left' : event.reason, lives: [event.life] },
      }),
      ...(event.type === 'frame' && {
        from: event.from,
        sentAtMs: round(event.sentAtMs),
        frame: event.frame,
      }),
    };
  });
  return { names: trace.names, rows: trees.rows, layouts: trees.layouts, events };
}

function escapeHtml(text: string): string {
  return text.replaceAll(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
