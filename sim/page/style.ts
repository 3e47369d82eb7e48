export const STYLE = `
:root {
  color-scheme: light dark;
  --ink: light-dark(#1c2430, #e4e8ee);
  --faint: light-dark(#5d6878, #9aa5b5);
  --line: light-dark(#cfd6df, #39424f);
  --paper: light-dark(#ffffff, #14181e);
  --wash: light-dark(#eaf1fd, #20304a);
  --well: light-dark(#2563c9, #6ea3f7);
  --behind: light-dark(#7b8594, #8791a0);
  --promoted: light-dark(#12804a, #4cc38a);
  --hurt: light-dark(#b26200, #f0a53c);
  --dead: light-dark(#c62f2f, #f07575);
  --frame: light-dark(#8a3fc7, #c494f0);
}
* { box-sizing: border-box; }
body {
  display: grid; grid-template: auto auto minmax(0, 1fr) auto / minmax(0, 1fr); gap: 12px; height: 100vh;
  margin: 0; padding: 16px 20px; font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
}
header { display: flex; flex-wrap: wrap; gap: 4px 20px; align-items: baseline; }
h1 { margin: 0; font-size: 17px; }
#verdict { margin: 0; color: var(--promoted); }
#verdict.bad { max-height: 20vh; overflow: auto; color: var(--dead); }
nav { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; }
button, select {
  padding: 4px 12px; font: inherit; color: inherit; background: var(--paper);
  border: 1px solid var(--line); border-radius: 6px; cursor: pointer;
}
button:disabled { color: var(--faint); cursor: default; }
#play { width: 5em; }
#position { flex: 1; min-width: 120px; accent-color: var(--well); }
main { display: grid; grid-template: minmax(0, 1fr) / minmax(0, 3fr) minmax(0, 2fr); gap: 12px; }
figure, #events { margin: 0; border: 1px solid var(--line); border-radius: 8px; }
figure { display: flex; flex-direction: column; padding: 10px 14px; }
figcaption { height: 2.9em; overflow: hidden; }
#clock { margin-right: 6px; font-variant-numeric: tabular-nums; }
#tree { flex: 1; width: 100%; min-height: 0; }
#edges line { stroke: var(--line); stroke-width: 2.5; }
.daemon { transition: transform 0.35s; }
.daemon circle { fill: var(--paper); stroke: currentColor; stroke-width: 3; }
.daemon.promoted circle, .daemon.dead circle { fill: color-mix(in srgb, currentColor 16%, var(--paper)); }
.daemon.dead circle { stroke-dasharray: 5 4; }
.daemon.acting circle { stroke-width: 6; }
svg text { text-anchor: middle; font-size: 12px; fill: currentColor; }
svg .note, #frames text { paint-order: stroke; stroke: var(--paper); stroke-width: 4; }
svg .name { font-size: 16px; font-weight: 600; fill: var(--ink); }
#frames { color: var(--frame); fill: currentColor; }
#frames text { font-size: 11px; }
.well { color: var(--well); } .behind { color: var(--behind); } .promoted { color: var(--promoted); }
.hurt { color: var(--hurt); } .dead { color: var(--dead); } .frame { color: var(--frame); }
#legend { display: flex; flex-wrap: wrap; gap: 0 16px; margin: 4px 0 0; font-size: 12px; }
#legend span::before { content: '● '; }
#events { padding: 4px 0; overflow: auto; list-style: none; font: 12px/1.5 ui-monospace, monospace; }
#events li { display: grid; grid-template-columns: 7.5em 3em minmax(0, 1fr); gap: 8px; padding: 2px 10px; cursor: pointer; }
#events li > * { overflow-wrap: anywhere; }
#events li > :first-child { text-align: right; color: var(--faint); }
#events li[aria-current] { background: var(--wash); }
#events .is-harm, #events .is-breakdown { color: var(--dead); font-weight: 600; }
#events .is-frame, #events .is-note, #events .is-phase { color: var(--faint); }
footer { overflow-x: auto; white-space: nowrap; font-size: 12px; color: var(--faint); }
@media (max-width: 800px) {
  body { height: auto; }
  main { grid-template: 70vh 50vh / minmax(0, 1fr); }
}
@media (prefers-reduced-motion) { .daemon { transition: none; } }
`;
