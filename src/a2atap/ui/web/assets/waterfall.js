// The delegations, model calls and tool calls as a tree, each with a bar that says where its time went.
const DEEPEST_INDENT = 8;

function inTreeOrder() {
  const children = new Map();
  for (const each of treeRows) {
    if (!children.has(each.parent)) children.set(each.parent, []);
    children.get(each.parent).push(each);
  }
  const ordered = [];
  const pending = (children.get(null) ?? []).map((root) => ({ ...root, depth: 0, rootAt: root.at })).reverse();
  while (pending.length) {
    const bar = pending.pop();
    ordered.push(bar);
    for (const child of (children.get(bar.id) ?? []).reverse()) {
      pending.push({ ...child, depth: bar.depth + 1, rootAt: bar.rootAt });
    }
  }
  return ordered;
}

function drawLegend() {
  for (const [cause, label] of data.legend) {
    const entry = add(byId('legend'), 'span');
    add(entry, 'i', { class: cause });
    entry.append(label);
    byId('legend').append(' ');
  }
}

function drawAxis(span) {
  byId('axis').replaceChildren();
  const track = add(byId('axis'), 'div', { class: 'track' });
  const magnitude = 10 ** Math.floor(Math.log10(span / 5));
  const steps =
    span > 150
      ? [60, 120, 300, 600, 1800, 3600, Math.ceil(span / 18000) * 3600]
      : [1, 2, 5, 10].map((n) => n * magnitude);
  const step = steps.find((each) => span / each <= 6);
  for (let tick = 0; tick * step <= span; tick++) {
    add(track, 'span', { style: `left: ${(100 * tick * step) / span}%` }, tick ? elapsed(tick * step) : '0');
  }
}

// Returns a function that brings a row into view, and marks a time on it.
function drawWaterfall(isAligned) {
  const bars = inTreeOrder();
  const zero = (bar) => (isAligned ? bar.rootAt : 0);
  const span = bars.reduce((most, bar) => Math.max(most, (bar.stretches.at(-1)?.[1] ?? bar.at) - zero(bar)), 0.001);
  const left = (bar, at) => `left: ${Math.min((100 * (at - zero(bar))) / span, 100)}%`;
  const hasTokens = bars.some((bar) => bar.tokens);
  byId('time').classList.toggle('with-tokens', hasTokens);
  drawAxis(span);
  const rowAt = lazyRows(byId('waterfall'), bars.length, 24, (parent, index) => {
    const bar = bars[index];
    const row = add(parent, 'button', { class: bar.failed ? 'bar broke' : 'bar', 'data-detail': bar.id });
    const label = add(row, 'span', {
      title: bar.text,
      style: `padding-left: ${Math.min(bar.depth, DEEPEST_INDENT) * 14}px`,
    });
    add(label, 'small', {}, data.many_runs && !bar.depth ? `run ${bar.run} ${bar.id} ` : `${bar.id} `);
    add(add(label, 'b'), 'bdi', {}, data.agents[bar.peer]);
    label.append(' ');
    add(label, 'bdi', {}, bar.text);
    const track = add(row, 'div', { class: 'track' });
    for (const [start, end, cause] of bar.stretches.length ? bar.stretches : [[bar.at, bar.at, 'peer']]) {
      add(track, 'i', {
        class: cause,
        title: elapsed(end - start),
        style: `${left(bar, start)}; width: ${(100 * (end - start)) / span}%`,
      });
    }
    const [outcome, tone] = bar.outcome;
    add(row, 'span', { class: tone, title: outcome }, outcome);
    if (hasTokens) add(row, 'span', { class: 'tokens', title: bar.tokens && `tokens ${bar.tokens}` }, bar.tokens);
    add(row, 'span', {}, bar.duration === null ? '…' : elapsed(bar.duration));
  });
  const indexes = new Map(bars.map((bar, index) => [bar.id, index]));
  return (id, at) => {
    const row = rowAt(indexes.get(id));
    if (at !== undefined)
      add(row.querySelector('.track'), 'i', { class: 'now', style: left(bars[indexes.get(id)], at) });
    return row;
  };
}
