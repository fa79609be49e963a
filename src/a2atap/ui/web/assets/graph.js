// The graph of who delegated to whom. An agent's column is its distance from a caller that nobody called.
const NODE = { width: 160, across: 320, down: 38, downWhenCrowded: 25, gap: 10, gapWhenCrowded: 3 };

function findEdges() {
  const edges = new Map();
  const between = (from, to) => {
    const key = `${from} ${to}`;
    if (!edges.has(key)) edges.set(key, { from, to, count: 0, failed: 0 });
    return edges.get(key);
  };
  for (const { caller, peer, failed } of treeRows) {
    between(caller, peer).count += 1;
    between(caller, peer).failed += failed;
  }
  for (const { sender, receiver, kind } of data.arrows) if (kind === 'request') between(sender, receiver);
  return [...edges.values()];
}

function placeAgents(edges) {
  const called = new Set(edges.map(({ to }) => to));
  const roots = [0, ...edges.map(({ from }) => from).filter((agent) => !called.has(agent))];
  const depths = new Map(roots.map((agent) => [agent, 0]));
  for (const [agent, depth] of depths) {
    for (const { from, to } of edges) if (from === agent && !depths.has(to)) depths.set(to, depth + 1);
  }
  data.agents.forEach((_, agent) => depths.has(agent) || depths.set(agent, 1));
  const columns = [];
  for (const [agent, depth] of depths) (columns[depth] ??= []).push(agent);
  const tallest = Math.max(...columns.map((column) => column.length));
  const [down, gap] = tallest > 4 ? [NODE.downWhenCrowded, NODE.gapWhenCrowded] : [NODE.down, NODE.gap];
  const hasLoops = edges.some(({ from, to }) => depths.get(from) === depths.get(to));
  const room = byId('graph').clientWidth - (hasLoops ? 40 : 0);
  const across = Math.max(Math.min(NODE.across, room / (columns.length - 0.45)), 125);
  const width = Math.min(NODE.width, across * 0.55);
  const places = [];
  columns.forEach((column, depth) => {
    // Short columns are centred, but not so far down that they have to be scrolled to.
    const top = Math.max(Math.min(tallest, 4) - column.length, 0) / 2;
    column.forEach((agent, row) => (places[agent] = { depth, x: depth * across, y: (top + row + 0.5) * down }));
  });
  return { places, width, height: down - gap, total: tallest * down };
}

function drawEdge(svg, { count, failed }, from, to, width) {
  const group = add(svg, 'g', { class: failed && failed === count ? 'edge failed' : 'edge' });
  const label = failed ? (count > failed ? `${failed} of ${count} failed` : `${failed} failed`) : count || '';
  const start = from.x + width;
  if (to.depth > from.depth) {
    const [trunk, turn] = [start + 20, Math.max(Math.min((to.y - from.y) / 2, 8), -8)];
    add(group, 'path', {
      d: `M${start} ${from.y}H${trunk - 8}q8 0 8 ${turn}V${to.y - turn}q0 ${turn} 8 ${turn}H${to.x}`,
    });
    add(group, 'path', { d: `M${to.x - 7} ${to.y - 4}l7 4l-7 4` });
    return { group, label, x: to.x - 10, y: to.y - 5 };
  }
  // An edge within a column, or back to an earlier one, comes in from the right.
  const [end, y] = [to.x + width, to.y + 8];
  const [leaves, pull] = to.depth === from.depth ? [start, 45] : [from.x, -45];
  const leavesAt = from.y + (to.depth === from.depth ? -6 : 8);
  add(group, 'path', { d: `M${leaves} ${leavesAt}C${leaves + pull} ${leavesAt} ${end + 45} ${y} ${end} ${y}` });
  add(group, 'path', { d: `M${end + 7} ${y - 4}l-7 4l7 4` });
  return { group, label, x: end + 26, y: y + 13, style: 'text-anchor: start' };
}

function drawGraph() {
  const [holder, svg] = [byId('graph'), byId('edges')];
  holder.replaceChildren(svg);
  svg.replaceChildren();
  const edges = findEdges();
  const { places, width, height, total } = placeAgents(edges);
  holder.style.height = `${total}px`;
  svg.setAttribute('height', String(total));
  const labelled = new Set();
  for (const edge of edges) {
    const [from, to] = [places[edge.from], places[edge.to]];
    const { group, label, x, y, style = '' } = drawEdge(svg, edge, from, to, width);
    // A second edge into an agent has its label under the line.
    add(
      group,
      'text',
      { x, y: labelled.has(`${x} ${y}`) ? y + 18 : y, style, class: edge.failed ? 'failed' : '' },
      label,
    );
    labelled.add(`${x} ${y}`);
  }
  places.forEach(({ x, y }, agent) => {
    addAgent(holder, agent, `left: ${x}px; top: ${y - height / 2}px; width: ${width}px; height: ${height}px`);
  });
}
