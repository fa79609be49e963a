// Places a graph's nodes in columns, from left to right. Nodes take the even columns. An edge has a slot of its own in
// each column that it crosses, and its label goes in one of those, so nothing can be drawn over anything else.

/**
 * @typedef {object} Slot
 * @property {number} column
 * @property {number} height
 * @property {number} y Its middle.
 * @property {Slot[]} neighbours The slots in the columns on either side that an edge joins it to.
 */
/** @typedef {{slots: Slot[], label: Slot}} Route The slots from an edge's start to its end, both nodes included. */
/** @typedef {{from: number, to: number}} Link Indexes of nodes. */

const HEIGHTS = { label: 22, loop: 34, passing: 10, gap: 12 };
const SWEEPS = 12;

/**
 * @param {number[]} heights Of each node.
 * @param {Link[]} links
 */
export function layOut(heights, links) {
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {(column: number, height: number) => Slot} */
  const addSlot = (column, height) => {
    const slot = { column, height, y: 0, neighbours: [] };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const nodes = ranks(heights.length, links).map((rank, index) => addSlot(2 * rank, heights[index] + HEIGHTS.gap));
  const routes = links.map(({ from, to }) => route(nodes[from], nodes[to], addSlot));

  columns.forEach(stack);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const side = sweep % 2 ? 1 : -1;
    for (const column of side < 0 ? columns : columns.toReversed()) align(column, side);
  }
  for (const column of columns) align(column, 0);
  for (const column of columns.filter((_, index) => index % 2)) align(column, 0);

  const slots = columns.flat();
  const top = Math.min(...slots.map(({ y, height }) => y - height / 2));
  for (const slot of slots) slot.y -= top;
  return { nodes, routes, columns: columns.length, height: Math.max(0, ...slots.map((s) => s.y + s.height / 2)) };
}

/**
 * Returns each node's distance from a node that nothing points to, by the longest way. An edge that closes a cycle
 * doesn't count, and is drawn backwards.
 * @param {number} count
 * @param {Link[]} links
 */
function ranks(count, links) {
  const all = [...Array(count).keys()];
  const targets = all.map((node) => links.filter(({ from, to }) => from === node && to !== node).map(({ to }) => to));
  const [seen, pointedTo] = [new Set(), new Set(targets.flat())];
  /** @type {number[]} */
  const order = [];
  /** @param {number} node */
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    targets[node].forEach(visit);
    order.unshift(node);
  };
  [...all.filter((node) => !pointedTo.has(node)), ...all].forEach(visit);
  const found = all.map(() => 0);
  order.forEach((node, place) => {
    for (const to of targets[node]) if (order.indexOf(to) > place) found[to] = Math.max(found[to], found[node] + 1);
  });
  return found;
}

/**
 * @param {Slot} start
 * @param {Slot} end
 * @param {(column: number, height: number) => Slot} addSlot
 * @returns {Route}
 */
function route(start, end, addSlot) {
  const step = start.column > end.column ? -1 : 1;
  const label = addSlot(start.column + step, start === end ? HEIGHTS.loop : HEIGHTS.label);
  const slots = [start, label];
  for (let column = label.column + step; start !== end && column !== end.column; column += step) {
    slots.push(addSlot(column, HEIGHTS.passing));
  }
  slots.push(end);
  slots.slice(1).forEach((slot, index) => {
    slot.neighbours.push(slots[index]);
    slots[index].neighbours.push(slot);
  });
  return { slots, label };
}

/**
 * A label lines up with its less crowded end, so that edges which fan out bend only once.
 * @param {Slot} slot
 */
function leaders({ column, neighbours }) {
  const fewest = Math.min(...neighbours.map((other) => other.neighbours.length));
  return column % 2 ? neighbours.filter((other) => other.neighbours.length === fewest) : neighbours;
}

/** @param {Slot[]} column */
function stack(column) {
  let y = 0;
  for (const slot of column) [slot.y, y] = [y + slot.height / 2, y + slot.height];
}

/**
 * Orders a column by where its neighbours are, and moves each slot as near to them as the other slots allow.
 * @param {Slot[]} column
 * @param {number} side -1 for the neighbours on the left, 1 for those on the right, and 0 for both.
 */
function align(column, side) {
  const wishes = column.map((slot) => {
    const near = side ? slot.neighbours.filter((other) => other.column === slot.column + side) : leaders(slot);
    const guides = slot.neighbours.length ? near : column;
    return { slot, y: guides.length ? guides.reduce((sum, other) => sum + other.y, 0) / guides.length : slot.y };
  });
  if (side) wishes.sort((one, other) => one.y - other.y);
  column.splice(0, column.length, ...wishes.map(({ slot }) => slot));
  stack(column);
  // Slots that would overlap move as one block, by the mean of what they wish for.
  /** @type {{slots: Slot[], shift: number}[]} */
  const blocks = [];
  for (const { slot, y } of wishes) {
    let block = { slots: [slot], shift: y - slot.y };
    for (let above; (above = blocks.at(-1)) && above.shift > block.shift; blocks.pop()) {
      const slots = [...above.slots, ...block.slots];
      block = { slots, shift: (above.shift * above.slots.length + block.shift * block.slots.length) / slots.length };
    }
    blocks.push(block);
  }
  for (const { slots, shift } of blocks) for (const slot of slots) slot.y += shift;
}
