// The selection, and the keys and clicks that change it.
const all = (selector) => document.querySelectorAll(selector);
const pane = document.querySelector('aside');
const alignStarts = /** @type {HTMLInputElement} */ (byId('align'));
const failures = data.arrows.flatMap((arrow, index) => (arrow.kind === 'failure' ? [index] : []));
let position = -1;
let barOf, arrowAt;

const barIds = new Set(treeRows.map((row) => row.id));
const barIdOf = (arrow) => (barIds.has(arrow.detail) ? arrow.detail : arrow.delegation);
const isLater = (index) => position >= 0 && index > position;

function unmark() {
  for (const node of all('.chosen')) node.classList.remove('chosen');
  for (const node of all('.now')) node.remove();
}

// Scrolls only the row's own list, and only up or down.
function mark(row) {
  row.classList.add('chosen');
  const list = row.closest('.scroll');
  const [inner, outer] = [row.getBoundingClientRect(), list.getBoundingClientRect()];
  list.scrollTop += Math.min(inner.top - outer.top - 40, 0) || Math.max(inner.bottom - outer.bottom + 40, 0);
}

function showPosition() {
  const total = data.arrows.length;
  byId('position').textContent =
    position < 0 ? `${total} step${total === 1 ? '' : 's'}` : `${position + 1} of ${total}`;
  byId('back').toggleAttribute('disabled', position <= 0);
  byId('next').toggleAttribute('disabled', position >= total - 1);
  for (const row of all('.arrow')) row.classList.toggle('later', isLater(Number(row.dataset.step)));
}

function stepTo(index) {
  const arrow = data.arrows[index];
  if (!arrow) return;
  position = index;
  unmark();
  pane.classList.add('open');
  drawDetail(arrow.detail);
  if (barIdOf(arrow)) mark(barOf(barIdOf(arrow), arrow.at));
  const row = arrowAt(index);
  mark(row);
  for (const part of [row.querySelector('span'), row]) part.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  showPosition();
}

function choose(id) {
  drawDetail(id);
  const isAgent = id[0] === 'a';
  if (!isAgent && !barIds.has(id)) return; // a call or an event is reached from the detail panel, so the selection stays
  unmark();
  if (isAgent) return all(`.agent[data-detail=${id}]`).forEach((node) => node.classList.add('chosen'));
  mark(barOf(id));
  const first = data.arrows.findIndex((arrow) => barIdOf(arrow) === id);
  if (first >= 0) mark(arrowAt((position = first)));
  showPosition();
}

const MOVES = new Map([
  ['ArrowLeft', () => position - 1],
  ['ArrowRight', () => position + 1],
  ['Home', () => 0],
  ['End', () => data.arrows.length - 1],
  ['f', () => failures.find((index) => index > position) ?? failures[0]],
]);
const move = (key) => stepTo(MOVES.get(key)());

function listen() {
  byId('back').onclick = () => move('ArrowLeft');
  byId('next').onclick = () => move('ArrowRight');
  byId('failure').onclick = () => move('f');
  byId('close').onclick = () => pane.classList.remove('open');
  alignStarts.onchange = () => {
    const chosen = document.querySelector('.bar.chosen')?.getAttribute('data-detail');
    barOf = drawWaterfall(alignStarts.checked);
    if (chosen) mark(barOf(chosen));
  };
  window.onresize = drawGraph;
  document.onclick = ({ target }) => {
    const { step, detail } = /** @type {Element} */ (target).closest('button')?.dataset ?? {};
    if (step) stepTo(Number(step));
    if (!detail) return;
    pane.classList.add('open');
    choose(detail);
  };
  document.onkeydown = (event) => {
    if (event.key === 'Escape') pane.classList.remove('open');
    if (!MOVES.has(event.key) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    if (focused.closest('main')) focused.blur(); // or two rows would look chosen
    move(event.key);
  };
}

function start() {
  byId('time').hidden = !treeRows.length;
  byId('failure').hidden = !failures.length;
  byId('failure').textContent = `${failures.length} failure${failures.length === 1 ? '' : 's'}`;
  drawGraph();
  drawLegend();
  barOf = drawWaterfall(alignStarts.checked);
  arrowAt = drawSequence(isLater);
  const opening = treeRows.find((each) => each.failed) ?? treeRows[0];
  drawDetail(opening?.id ?? `a${data.agents.length - 1}`);
  if (opening) mark(barOf(opening.id));
  showPosition();
  listen();
}

document.title = `${data.title} · a2atap`;
byId('title').textContent = data.title;
byId('summary').textContent = data.summary;
if (data.agents.length) start();
else for (const node of all('nav, main, aside, #empty')) node.hidden = !node.hidden;
