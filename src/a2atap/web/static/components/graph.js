// A directed graph whose nodes and edges can be chosen with the mouse or the keyboard.
import { fill, h, svg } from '../core/dom.js';
import { layOut } from './graph-layout.js';

/** @import { Route, Slot } from './graph-layout.js' */
/**
 * @typedef {object} GraphItem
 * @property {string} id Unique among the nodes and the edges together.
 * @property {string} [label] Shortened if it is long.
 * @property {string} [title] The tooltip, and the name for a screen reader. The default is the label in full.
 * @property {string} [tone] A tone of the view model, such as "bad", "good", "warning" or "faint".
 * @property {boolean} [active] Whether something is in progress there.
 */
/** @typedef {GraphItem & {note?: string, kind?: 'agent' | 'client' | 'model' | 'tool'}} GraphNode */
/** @typedef {GraphItem & {from: string, to: string, dashed?: boolean}} GraphEdge */
/** @typedef {{nodes: GraphNode[], edges: GraphEdge[], selected?: string | null}} Graph */
/** @typedef {{left: number, width: number}} Column */

const SIZES = { node: 42, widestName: 170, widestLabel: 150, icon: 34, padding: 12, bend: 30, margin: 6, port: 7 };
const SMALLEST_SCALE = 0.75;
const FONTS = { name: '600 13px system-ui, sans-serif', small: '11px system-ui, sans-serif' };
const ICONS = {
  agent: 'M-6-3h12v9h-12zM0-3v-4M-2.5 1v1M2.5 1v1',
  client: 'M-6-5h12v8h-12zM-3 6h6M0 3v3',
  model: 'M0-7q1 6 7 7q-6 1-7 7q-1-6-7-7q6-1 7-7z',
  tool: 'M-3-7v4M3-7v4M-5-3h10v2a5 5 0 0 1-10 0zM0 4v3',
};
const ruler = /** @type {CanvasRenderingContext2D} */ (h('canvas').getContext('2d'));

/**
 * Positions depend only on the ids and on what joins what, so a change of tone, state or selection moves nothing.
 * @param {string} label
 * @param {(id: string) => void} onChoose Called with the id of a node or an edge. Pass that back as `selected`.
 */
export function createGraph(label, onChoose) {
  const picture = svg('svg', { role: 'group', 'aria-label': label, onkeydown: moveFocus });
  const element = h('div', { class: 'graph' }, picture);
  /** @type {Map<string, ReturnType<typeof createItem>>} */
  let items = new Map();
  let [shape, layout, revealed] = ['', layOut([], []), ''];
  /** @type {number[]} */
  let widths = [];

  /** @param {Graph} graph An edge to a node that isn't there is left out. */
  function draw({ nodes, edges: given, selected }) {
    const indexes = new Map(nodes.map(({ id }, index) => [id, index]));
    const edges = given.filter(({ from, to }) => indexes.has(from) && indexes.has(to));
    const links = edges.map(({ from, to }) => ({ from: indexes.get(from) ?? 0, to: indexes.get(to) ?? 0 }));
    const ids = [...nodes, ...edges].map(({ id }) => id);
    const focused = document.activeElement;
    if (shape !== (shape = JSON.stringify([ids, links]))) {
      layout = layOut(Array(nodes.length).fill(SIZES.node), links);
      widths = Array(layout.columns).fill(0);
      items = new Map(ids.map((id) => [id, items.get(id) ?? createItem(() => onChoose(id))]));
      fill(
        picture,
        [...items.values()].map(({ group }) => group),
      );
      if (focused instanceof SVGElement && picture.contains(focused)) focused.focus({ preventScroll: true });
    }

    // A column never narrows, so that a count which changes doesn't shake the picture.
    /** @type {(slot: Slot, width: number) => void} */
    const widen = ({ column }, width) => void (widths[column] = Math.max(widths[column], Math.ceil(width / 8) * 8));
    nodes.forEach((node, index) => widen(layout.nodes[index], nodeWidth(node)));
    edges.forEach((edge, index) => widen(layout.routes[index].label, labelWidth(edge) + 8));
    let right = SIZES.margin - SIZES.bend;
    const columns = widths.map((width) => ({ left: (right += SIZES.bend + width) - width, width }));
    const [width, height] = [Math.max(right, 0) + 2 * SIZES.margin, layout.height];
    picture.setAttribute('viewBox', `0 0 ${width} ${height}`);
    Object.assign(picture.style, { maxWidth: `${width}px`, minWidth: `${width * SMALLEST_SCALE}px` });

    const tabStop = ids.find((id) => items.get(id)?.group === focused) ?? ids.find((id) => id === selected) ?? ids[0];
    /** @type {(item: GraphItem, drawing: Drawing) => void} */
    const show = (item, drawing) => items.get(item.id)?.show(item, drawing, item.id === selected, item.id === tabStop);
    nodes.forEach((node, index) => show(node, nodeDrawing(node, layout.nodes[index], columns)));
    edges.forEach((edge, index) => {
      const [from, to] = [links[index].from, links[index].to].map((each) => nodes[each].label);
      const title = edge.title ?? [`${from} → ${to}`, edge.label].filter(Boolean).join(': ');
      show({ ...edge, title }, edgeDrawing(edge, layout.routes[index], columns));
    });
    const inView = selected && items.has(selected) ? selected : ids[0];
    if (revealed !== (revealed = inView)) reveal(items.get(inView)?.group);
  }

  /**
   * Scrolls a graph that is taller than its room, and nothing around it.
   * @param {Element} [item]
   */
  function reveal(item) {
    if (!item) return;
    const [place, room] = [item.getBoundingClientRect(), element.getBoundingClientRect()];
    if (place.top >= room.top && place.bottom <= room.bottom) return;
    element.scrollTop += (place.top + place.bottom - room.top - room.bottom) / 2;
  }

  /** @param {KeyboardEvent} event */
  function moveFocus(event) {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const groups = [...items.values()].map(({ group }) => group);
    const next = groups.at((groups.findIndex((group) => group === event.target) + step) % groups.length);
    for (const group of groups) group.tabIndex = group === next ? 0 : -1;
    next?.focus();
  }

  return { element, draw };
}

/** @typedef {{classes: string, outline: string, parts: () => import('../core/dom.js').Child}} Drawing */

/**
 * The shape that takes clicks is never replaced, so a redraw can't swallow a click.
 * @param {() => void} choose
 */
function createItem(choose) {
  const [tooltip, parts, target] = [svg('title'), svg('g'), svg('path', { class: 'target' })];
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== 'Enter' && event.key !== ' ') return;
    event.preventDefault();
    choose();
  };
  const group = svg('g', { role: 'button', onclick: choose, onkeydown }, tooltip, parts, target);
  let shown = '';

  /** @type {(item: GraphNode, drawing: Drawing, isSelected: boolean, isTabStop: boolean) => void} */
  const show = (item, drawing, isSelected, isTabStop) => {
    group.tabIndex = isTabStop ? 0 : -1;
    group.ariaPressed = `${isSelected}`;
    if (shown === (shown = JSON.stringify([item, drawing]))) return;
    group.setAttribute('class', `${drawing.classes} ${item.tone ?? ''} ${item.active ? 'busy' : ''}`);
    group.ariaLabel = tooltip.textContent = item.title ?? [item.label, item.note].filter(Boolean).join(', ');
    target.setAttribute('d', drawing.outline);
    fill(parts, drawing.parts());
  };
  return { group, show };
}

/** @type {(node: GraphNode, slot: Slot, columns: Column[]) => Drawing} */
function nodeDrawing({ label = '', note = '', kind = 'agent' }, { column, y }, columns) {
  const { left, width } = columns[column];
  const [top, x] = [y - SIZES.node / 2, left + SIZES.icon];
  return {
    classes: `graph-node is-${kind}`,
    outline: `M${left} ${top}h${width}v${SIZES.node}h${-width}z`,
    parts: () => [
      svg('rect', { x: left, y: top, width, height: SIZES.node, rx: kind === 'client' ? SIZES.node / 2 : 8 }),
      svg('path', { class: 'symbol', d: ICONS[kind], transform: `translate(${left + 19} ${y})` }),
      svg('text', { class: 'name', x, y: note ? y - 7 : y }, fitted(label, FONTS.name, SIZES.widestName)),
      note && svg('text', { class: 'remark', x, y: y + 9 }, fitted(note, FONTS.small, SIZES.widestName)),
    ],
  };
}

/** @type {(edge: GraphEdge, route: Route, columns: Column[]) => Drawing} */
function edgeDrawing(edge, { slots, label }, columns) {
  const [start, end] = [slots[0], slots[slots.length - 1]];
  const isLoop = start === end;
  const direction = label.column - start.column;
  /** @type {(slot: Slot, side: number) => number} */
  const border = ({ column }, side) => columns[column].left + (side > 0 ? columns[column].width : 0);
  let [x, y] = [border(start, direction), port(start, label) - (isLoop ? 3 : 0)];
  let path = `M${x} ${y}`;
  /** @type {(toX: number, toY: number) => void} */
  const curve = (toX, toY) => {
    path += `C${(x + toX) / 2} ${y} ${(x + toX) / 2} ${toY} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  };
  const width = labelWidth(edge);
  const middle = columns[label.column].left + (isLoop ? width + 8 : columns[label.column].width) / 2;
  const labelY = isLoop ? label.y - 6 : label.y;
  if (isLoop) {
    curve(border(label, -1), labelY);
    path += `h${width + 4}a9 9 0 0 1 0 18H${x}`;
    y += 18;
  } else {
    for (const slot of slots.slice(1, -1)) {
      curve(border(slot, -direction), slot.y);
      path += `H${(x = border(slot, direction))}`;
    }
  }
  const heading = isLoop ? -1 : direction;
  curve(border(end, -heading) - 7 * heading, port(end, slots[slots.length - 2]) + (isLoop ? 3 : 0));
  return {
    classes: `graph-edge ${edge.dashed ? 'dashed' : ''}`,
    outline: path,
    parts: () => [
      svg('path', { class: 'stroke', d: path }),
      svg('path', { class: 'head', d: `M${x} ${y - 3.5}l${7 * heading} 3.5l${-7 * heading} 3.5z` }),
      edge.label && [
        svg('rect', { x: middle - width / 2, y: labelY - 9, width, height: 18, rx: 9 }),
        svg('text', { x: middle, y: labelY }, fitted(edge.label, FONTS.small, SIZES.widestLabel)),
      ],
    ],
  };
}

/**
 * Returns the height at which an edge meets a node. The edges on one side are spread out, in the order that they come.
 * @type {(node: Slot, next: Slot) => number}
 */
function port(node, next) {
  const beside = [...new Set(node.neighbours)].filter(({ column }) => column === next.column);
  const spacing = Math.min(SIZES.port, (SIZES.node - 18) / beside.length);
  return node.y + (beside.filter(({ y }) => y < next.y).length - (beside.length - 1) / 2) * spacing;
}

/** @param {GraphNode} node */
function nodeWidth({ label = '', note = '' }) {
  const text = Math.max(measure(label, FONTS.name), measure(note, FONTS.small));
  return SIZES.icon + Math.min(text, SIZES.widestName) + SIZES.padding;
}

/** @param {GraphEdge} edge */
function labelWidth({ label }) {
  return label ? Math.min(measure(label, FONTS.small), SIZES.widestLabel) + 14 : 0;
}

/** @type {(text: string, font: string) => number} */
function measure(text, font) {
  ruler.font = font;
  return ruler.measureText(text.slice(0, 200)).width;
}

/**
 * Shortens text in its middle, since names often differ only at their ends.
 * @type {(text: string, font: string, width: number) => string}
 */
function fitted(text, font, width) {
  const characters = [...text];
  let shown = text;
  for (let kept = Math.min(characters.length, 60); kept > 3 && measure(shown, font) > width; kept--) {
    const tail = Math.floor(kept / 3);
    shown = [...characters.slice(0, kept - tail), '…', ...characters.slice(-tail)].join('');
  }
  return shown;
}
