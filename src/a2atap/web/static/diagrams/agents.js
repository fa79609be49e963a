// The agent graph above Watch's views: who called whom, how often, how often it failed, and what is in progress.
import { createGraph } from '../components/graph.js';
import { pluralize } from '../components/labels.js';
import { get, latestOnly } from '../core/api.js';
import { fill, h } from '../core/dom.js';

/** @import { CreatePanel, WatchView } from '../watch/panel.js' */
/** @typedef {{name: string, label: string, note: string, title: string, active: boolean, kind: 'agent'}} Agent */
/** @typedef {{caller: string, callee: string, label: string, title: string, tone: string, dashed: boolean}} Calls */
/** @typedef {{nodes: Agent[], edges: Calls[], left_out: number, is_complete: boolean}} AgentGraph */

/** @param {string} name */
export const agentRow = (name) => `agent:${name}`;

/** @type {CreatePanel} */
export function createAgentsPanel(select) {
  /** @type {AgentGraph | undefined} */
  let found;
  /** @type {WatchView} */
  let view;
  const nextSignal = latestOnly();
  const edgeId = (/** @type {Calls} */ { caller, callee }) => JSON.stringify([caller, callee]);
  const graph = createGraph('Agents', (id) => {
    const edge = found?.edges.find((each) => edgeId(each) === id);
    select(edge ? agentRow(edge.callee) : id);
  });
  const note = h('p', { class: 'faint', role: 'status' });
  const element = h('section', { class: 'agents', hidden: true }, graph.element, note);

  function draw() {
    element.hidden = !found?.nodes.length;
    if (!found) return;
    graph.draw({
      nodes: found.nodes.map((node) => ({ ...node, id: agentRow(node.name) })),
      edges: found.edges.map((edge) => ({
        ...edge,
        id: edgeId(edge),
        from: agentRow(edge.caller),
        to: agentRow(edge.callee),
      })),
      selected: view.row,
    });
    const leftOut = found.left_out > 0 && `The graph has no room for ${pluralize(found.left_out, 'more agent')}.`;
    fill(note, found.is_complete ? leftOut : 'Counting…');
  }

  async function refresh() {
    found = await get('diagrams/graph', { run: view.run }, nextSignal());
    draw();
  }

  return {
    element,
    refresh,
    isBehind: () => !found?.is_complete,
    async show(asked) {
      if (asked.run !== view?.run) found = undefined;
      view = asked;
      draw();
      if (!found) await refresh();
    },
  };
}
