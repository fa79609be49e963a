'use strict';
// Traffic reaches the page only through textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const cards = new Map(data.cards);
const agents = [...new Set([...data.arrows.flatMap((a) => [a.sender, a.receiver]), ...cards.keys()])];
const LANE = 210;
const ROW = 32;

function add(parent, tag, attributes = {}, text = '') {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const elapsed = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)}ms` : `${seconds.toFixed(2)}s`);

function show(heading, payload) {
  byId('heading').textContent = heading;
  byId('payload').textContent = payload;
}

function drawAgent(svg, name, x, y) {
  const group = add(svg, 'g', { class: 'agent' });
  add(group, 'rect', { x: x - 65, y: y - 15, width: 130, height: 30, rx: 6 });
  add(group, 'text', { x, y: y + 4 }, shorten(name, 20));
  group.onclick = () => show(`Card of ${name}`, cards.get(name) ?? 'No card was fetched.');
}

function drawHead(parent, x, y, direction) {
  add(parent, 'path', { d: `M${x - 7 * direction} ${y - 4}L${x} ${y}L${x - 7 * direction} ${y + 4}` });
}

function drawGraph(svg) {
  const edges = new Map();
  const depths = new Map([[data.client, 0]]);
  for (const { sender, receiver } of data.arrows.filter((arrow) => arrow.kind === 'request')) {
    const key = JSON.stringify([sender, receiver]);
    edges.set(key, (edges.get(key) ?? 0) + 1);
    if (!depths.has(receiver)) depths.set(receiver, (depths.get(sender) ?? 0) + 1);
  }
  const filled = [];
  const places = new Map(
    agents.map((name) => {
      const depth = depths.get(name) ?? 1;
      filled[depth] = (filled[depth] ?? 0) + 1;
      return [name, [70 + depth * 230, filled[depth] * 48 - 24]];
    }),
  );
  for (const [key, count] of edges) {
    const [[x1, y1], [x2, y2]] = JSON.parse(key).map((name) => places.get(name));
    add(svg, 'path', { d: `M${x1 + 65} ${y1}C${x1 + 115} ${y1} ${x2 - 115} ${y2} ${x2 - 65} ${y2}` });
    add(svg, 'text', { x: x2 - 82, y: y2 - 7 }, count);
    drawHead(svg, x2 - 65, y2, 1);
  }
  for (const [name, place] of places) drawAgent(svg, name, ...place);
  svg.setAttribute('width', filled.length * 230);
  svg.setAttribute('height', Math.max(0, ...filled.filter(Boolean)) * 48);
}

function drawWaterfall(holder) {
  const stretches = data.delegations.flatMap((delegation) => delegation.stretches);
  const began = data.delegations[0]?.at;
  const span = stretches.reduce((latest, [, end]) => Math.max(latest, end), began) - began || 1;
  const children = new Map();
  for (const each of data.delegations) {
    if (!children.has(each.parent)) children.set(each.parent, []);
    children.get(each.parent).push(each);
  }
  const rows = new Map();
  const draw = (delegation, depth) => {
    const { id, peer, text, state, error, duration } = delegation;
    const row = add(holder, 'div', { class: 'row' });
    add(row, 'span', { style: `padding-left: ${depth * 18}px` }, `${id} · ${peer} · ${text}`);
    const track = add(row, 'div', { class: 'track' });
    for (const [start, end, cause] of delegation.stretches) {
      const style = `left: ${(100 * (start - began)) / span}%; width: ${(100 * (end - start)) / span}%`;
      add(track, 'i', { class: cause, style, title: elapsed(end - start) });
    }
    const look = error || ['failed', 'rejected'].includes(state) ? 'failed' : '';
    add(row, 'span', { class: look }, `${error || state} ${duration === null ? '' : elapsed(duration)}`);
    row.onclick = () => show(`Delegation ${id}`, delegation.detail);
    rows.set(id, row);
    for (const child of children.get(id) ?? []) draw(child, depth + 1);
  };
  for (const root of children.get('') ?? []) draw(root, 0);
  return rows;
}

function drawSequence(svg) {
  const lane = (name) => 70 + agents.indexOf(name) * LANE;
  const [width, height] = [agents.length * LANE - 60, 50 + data.arrows.length * ROW];
  svg.setAttribute('width', Math.max(width, 0));
  svg.setAttribute('height', height);
  for (const name of agents) {
    add(svg, 'line', { class: 'lifeline', x1: lane(name), x2: lane(name), y1: 32, y2: height });
    drawAgent(svg, name, lane(name), 17);
  }
  return data.arrows.map((arrow, index) => {
    const [x1, x2, y] = [lane(arrow.sender), lane(arrow.receiver), 62 + index * ROW];
    const group = add(svg, 'g', { class: `arrow ${arrow.kind}` });
    add(group, 'rect', { x: 0, y: y - 22, width, height: ROW - 2, rx: 4 });
    add(group, 'line', { x1, x2, y1: y, y2: y });
    add(group, 'text', { x: (x1 + x2) / 2, y: y - 6 }, shorten(arrow.label, Math.max(Math.abs(x2 - x1), LANE) / 6.8));
    drawHead(group, x2, y, Math.sign(x2 - x1));
    group.onclick = () => stepTo(index);
    return group;
  });
}

drawGraph(byId('graph'));
const bars = drawWaterfall(byId('waterfall'));
const drawn = drawSequence(byId('sequence'));
let position = -1;

function stepTo(index) {
  const arrow = data.arrows[index];
  if (!arrow) return;
  position = index;
  drawn.forEach((group, each) => {
    group.classList.toggle('current', each === index);
    group.classList.toggle('later', each > index);
  });
  for (const [id, row] of bars) row.classList.toggle('current', id === arrow.delegation);
  drawn[index].scrollIntoView({ block: 'nearest' });
  byId('position').textContent = `${index + 1} of ${drawn.length}, at ${elapsed(arrow.at - data.arrows[0].at)}`;
  show(`Call ${arrow.call}: ${arrow.label}`, data.calls[arrow.call]);
}

byId('title').textContent = data.title;
byId('position').textContent = `${drawn.length} steps`;
byId('back').onclick = () => stepTo(position - 1);
byId('next').onclick = () => stepTo(position + 1);
document.onkeydown = ({ key }) => key in { ArrowLeft: 0, ArrowRight: 0 } && stepTo(position + (key === 'ArrowLeft' ? -1 : 1));
