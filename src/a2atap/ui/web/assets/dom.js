'use strict';
// Helpers that the views share. Traffic reaches the page only through textContent, and as the value of a title.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const treeRows = data.bars.map(({ row, caller, peer }) => ({ ...row, caller, peer, failed: row.outcome[1] === 'bad' }));
const CHUNK = 100;

function add(parent, tag, attributes = {}, text = '') {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function addAgent(parent, place, style = '') {
  const name = data.agents[place];
  add(parent, 'button', { class: 'agent', 'data-detail': `a${place}`, title: name, style }, name);
}

function elapsed(seconds) {
  if (seconds < 0.01 && seconds > 0) return `${+(seconds * 1000).toFixed(1)}ms`;
  if (seconds < 1) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 60) return `${+seconds.toFixed(2)}s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}m${String(whole % 60).padStart(2, '0')}s`;
}

// Rows are drawn a chunk at a time, as they come near the screen. Returns a function that gets a row.
function lazyRows(holder, count, height, drawRow) {
  holder.replaceChildren();
  holder.style.setProperty('--row', `${height}px`);
  const firsts = new Map();
  const fill = (chunk) => {
    const first = firsts.get(chunk);
    if (!chunk.firstChild) for (let row = first; row < Math.min(first + CHUNK, count); row++) drawRow(chunk, row);
    return chunk;
  };
  const observer = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && fill(entry.target)),
    { root: holder.closest('.scroll'), rootMargin: '600px' },
  );
  for (let first = 0; first < count; first += CHUNK) {
    const chunk = add(holder, 'div', { style: `height: ${Math.min(CHUNK, count - first) * height}px` });
    firsts.set(chunk, first);
    observer.observe(chunk);
  }
  if (count) fill(holder.firstChild);
  return (row) => fill(holder.children[Math.floor(row / CHUNK)]).children[row % CHUNK];
}
