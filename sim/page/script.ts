/** The page's own code. It is text, so that the page is the same however this package was built. */
export const SCRIPT = `
'use strict';
const $ = (id) => document.getElementById(id);
const { names, rows, layouts, events } = JSON.parse($('history').textContent);
const [ROW, RADIUS, LIST_REACH, MAX_LABELS, PER_ROW] = [92, 21, 150, 8, 10];
const widest = Math.max(1, ...layouts.map((s) => new Set(s.nodes.map((f) => f.x)).size));
const width = Math.max(720, 44 * widest);
const shapes = new Map();
let steps = [];
let current = 0;
let player;

function make(tag, attributes = {}, ...children) {
  const isHtml = tag === 'li' || tag === 'span';
  const element = isHtml ? document.createElement(tag) : document.createElementNS($('tree').namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** The newest view that anyone has, and what each daemon has come to, just after an event. */
function stateAt(index) {
  const daemons = new Map();
  let layout = { epoch: -1, nodes: [] };
  for (const event of events.slice(0, index + 1)) {
    if (event.life !== undefined && !daemons.has(event.life)) daemons.set(event.life, {});
    if (event.layout !== undefined) {
      daemons.get(event.life).epoch = layouts[event.layout].epoch;
      if (layouts[event.layout].epoch >= layout.epoch) layout = layouts[event.layout];
    }
    const { word, lives = [], forMs } = event.condition ?? {};
    for (const life of lives) {
      if (forMs === undefined) daemons.get(life).end = word;
      else if (event.atMs + forMs > events[index].atMs) daemons.get(life).hurt = word;
    }
  }
  return { layout, daemons };
}

function placesOf({ layout, daemons }) {
  const places = new Map(layout.nodes.map((f) => [f.life, { ...f, x: f.x * width, y: 30 + f.row * ROW }]));
  const outside = [...daemons.keys()].filter((life) => !places.has(life));
  outside.forEach((life, n) => {
    places.set(life, { x: 45 + (n % PER_ROW) * 70, y: 40 + (rows + Math.floor(n / PER_ROW)) * ROW });
  });
  const height = (rows + Math.max(1, Math.ceil(outside.length / PER_ROW))) * ROW;
  $('tree').setAttribute('viewBox', [0, 0, width, height].join(' '));
  return places;
}

function drawDaemon(life, place, { epoch, end, hurt } = {}, layout) {
  if (!shapes.has(life)) {
    const name = make('text', { class: 'name', y: 6 }, names[life].startsWith('joiner') ? '?' : names[life]);
    shapes.set(life, make('g', { 'data-name': names[life] }, make('circle', { r: RADIUS }), name, make('text', { class: 'note', y: 38 })));
  }
  const shape = shapes.get(life);
  const look = end ? 'dead' : hurt ? 'hurt' : place.promoted ? 'promoted' : epoch === layout.epoch ? 'well' : 'behind';
  shape.setAttribute('class', 'daemon ' + look + (events[current].life === life ? ' acting' : ''));
  shape.style.transform = 'translate(' + place.x + 'px,' + place.y + 'px)';
  shape.lastChild.textContent = end ?? hurt ?? (epoch === undefined ? 'joining' : 'epoch ' + epoch);
  if (!shape.isConnected) $('daemons').append(shape);
}

function drawFrames(places) {
  const now = events[current].atMs;
  const flying = events.filter((e, index) => e.type === 'frame' && index >= current && e.sentAtMs <= now);
  const batches = new Map(flying.toReversed().map((e) => [[e.from, e.life, e.atMs].join(), e]));
  const dots = [...batches.values()].flatMap(({ from, life, sentAtMs, atMs, frame }) => {
    const [a, b] = [places.get(from), places.get(life)];
    if (!a || !b) return [];
    const part = 0.28 + 0.44 * ((now - sentAtMs) / (atMs - sentAtMs || 1));
    const at = 'translate(' + (a.x + (b.x - a.x) * part) + ' ' + (a.y + (b.y - a.y) * part) + ')';
    const turn = 'rotate(' + (Math.atan2(b.y - a.y, b.x - a.x) * 180) / Math.PI + ')';
    const label = batches.size <= MAX_LABELS ? [make('text', { y: -10 }, frame)] : [];
    return [make('g', { transform: at }, make('path', { d: 'M8 0L-6 6V-6Z', transform: turn }), ...label)];
  });
  $('frames').replaceChildren(...dots);
}

function drawList(position) {
  const items = steps.slice(Math.max(0, position - LIST_REACH), position + LIST_REACH).map((index) => {
    const { atMs, life, text, type } = events[index];
    const cells = [atMs.toFixed(3), names[life] ?? '', text].map((cell) => make('span', {}, cell));
    const item = make('li', { class: 'is-' + type, ...(index === current && { 'aria-current': 'step' }) }, ...cells);
    item.onclick = () => show(index);
    return item;
  });
  const list = $('events');
  list.replaceChildren(...items);
  const shown = list.querySelector('[aria-current]');
  list.scrollTop = shown.offsetTop - list.offsetTop - list.clientHeight / 2;
}

function show(index) {
  current = index;
  const state = stateAt(index);
  const places = placesOf(state);
  for (const [life, shape] of shapes) if (!places.has(life)) shape.remove();
  for (const [life, place] of places) drawDaemon(life, place, state.daemons.get(life), state.layout);
  const links = [...places.values()].filter(({ parent }) => places.has(parent));
  const line = (a, b) => make('line', { x1: a.x, y1: a.y, x2: b.x, y2: b.y });
  $('edges').replaceChildren(...links.map((place) => line(place, places.get(place.parent))));
  drawFrames(places);
  const { atMs, life, text } = events[index];
  const position = steps.indexOf(index);
  $('clock').textContent = atMs.toFixed(3) + ' ms, epoch ' + Math.max(state.layout.epoch, 0);
  $('caption').textContent = (life === undefined ? '' : 'at ' + names[life] + ': ') + text;
  $('position').value = position;
  $('back').disabled = position === 0;
  $('next').disabled = position === steps.length - 1;
  drawList(position);
  history.replaceState(null, '', '#' + index);
}

function move(by) {
  const index = steps[steps.indexOf(current) + by];
  if (index !== undefined) show(index);
  else if (player) togglePlay();
}

function togglePlay() {
  player = player ? clearInterval(player) : setInterval(() => move(1), $('detail').value === '0' ? 900 : 150);
  $('play').textContent = player ? 'Pause' : 'Play';
}

function chooseSteps() {
  steps = [...events.keys()].filter((index) => events[index].detail <= Number($('detail').value));
  $('position').max = steps.length - 1;
  show(steps.findLast((index) => index <= current) ?? steps[0]);
}

$('back').onclick = () => move(-1);
$('next').onclick = () => move(1);
$('play').onclick = togglePlay;
$('detail').onchange = chooseSteps;
$('position').oninput = () => show(steps[$('position').value]);
document.onkeydown = ({ key, target }) => {
  if (target.matches('input, select')) return;
  if (key === 'ArrowLeft' || key === 'ArrowRight') move(key === 'ArrowLeft' ? -1 : 1);
};
const linked = location.hash && events[location.hash.slice(1)];
if (linked) [current, $('detail').value] = [events.indexOf(linked), linked.detail];
chooseSteps();
`;
