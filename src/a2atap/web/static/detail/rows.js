// Redraws a list as its data changes. A row that is the same keeps its element, and so its folds, focus and selection.

/**
 * @template Row
 * @param {HTMLElement} element
 * @param {(row: Row) => string} keyOf
 * @param {(row: Row, old?: HTMLElement) => HTMLElement} draw `old` is the element that the new one replaces.
 * @returns {(rows: Row[]) => boolean} Returns false if a row was left as it was, because text in it is selected.
 */
export function keyedRows(element, keyOf, draw) {
  /** @type {Map<string, {json: string, node: HTMLElement}>} */
  let drawn = new Map();
  return (rows) => {
    const [before, selection] = [drawn, getSelection()];
    let isCurrent = true;
    drawn = new Map();
    for (const row of rows) {
      const [json, old] = [JSON.stringify(row), before.get(keyOf(row))];
      const isHeld = old && old.json !== json && !selection?.isCollapsed && selection?.containsNode(old.node, true);
      if (isHeld) isCurrent = false;
      drawn.set(keyOf(row), old && (old.json === json || isHeld) ? old : { json, node: draw(row, old?.node) });
    }
    for (const [key, { node }] of before) if (drawn.get(key)?.node !== node) node.remove();
    let next = element.firstChild;
    for (const { node } of drawn.values()) {
      if (node === next) next = node.nextSibling;
      else element.insertBefore(node, next);
    }
    return isCurrent;
  };
}
