// A scenario as a graph: its agents, an arrow for each message, and dashed arrows to its observers.
import { createGraph } from '../components/graph.js';
import { callsOf, ownCall, statusOf, stepRow, verdictOf } from './model.js';

/** @import { GraphEdge, GraphNode } from '../components/graph.js' */
/** @import { Agent, Scene } from './model.js' */
/** @typedef {GraphEdge & {leadsTo?: {row: string, call?: string}}} Arrow By default, a click selects its own id. */

/** @param {(row: string, call?: string) => void} select */
export function createDiagram(select) {
  /** @type {Arrow[]} */
  let edges = [];
  const graph = createGraph('Agents and steps', (id) => {
    const { row, call } = edges.find((edge) => edge.id === id)?.leadsTo ?? { row: id };
    select(row, call);
  });
  return {
    element: graph.element,
    /** @param {Scene} scene */
    draw(scene) {
      edges = [...stepArrows(scene), ...innerArrows(scene), ...observerArrows(scene)];
      graph.draw({ nodes: scene.outline.agents.map((agent) => node(scene, agent)), edges, selected: scene.row });
    },
  };
}

/** @param {string} name */
const agentRow = (name) => `agent:${name}`;

/** @type {(scene: Scene, agent: Agent) => GraphNode} */
function node({ outline, progress }, { name, kind, is_observer }) {
  const current = outline.steps[progress.steps.length - 1];
  return {
    id: agentRow(name),
    label: name,
    note: is_observer ? 'observer' : kind,
    kind: kind === 'caller' ? 'client' : 'agent',
    active: current?.peers.includes(name) && statusOf(progress, current)[0] === 'running',
  };
}

/** @type {(scene: Scene) => Arrow[]} */
function stepArrows({ outline, progress }) {
  return outline.steps.flatMap((step) =>
    step.peers.map((peer, index) => {
      const [status, tone] = statusOf(progress, step, index);
      const verdict = verdictOf([ownCall(progress, step, index)]);
      const outcome = verdict ? `${status}, policy: ${verdict[0]}` : status;
      return {
        id: stepRow(step.number, index),
        from: agentRow(step.caller),
        to: agentRow(peer),
        label: `${step.number}. ${verdict ? `${verdict[0]}: ` : ''}${step.words}`,
        title: `Step ${step.number}, ${step.caller} → ${peer}: ${step.words} (${outcome})`,
        tone: tone === 'bad' ? tone : (verdict?.[1] ?? tone),
        active: status === 'running',
      };
    }),
  );
}

/**
 * The calls that agents make by themselves: those that a script declares, and those that the run has shown.
 * @type {(scene: Scene) => Arrow[]}
 */
function innerArrows({ outline, progress }) {
  const made = outline.steps.flatMap((step) => {
    const own = step.peers.map((_, index) => ownCall(progress, step, index));
    return callsOf(progress, step).flatMap((call) => (own.includes(call) ? [] : [{ step, call }]));
  });
  return outline.agents.flatMap(({ name, delegates }, from) =>
    outline.agents.flatMap(({ name: peer }, to) => {
      const calls = made.filter(({ call }) => call.caller === name && call.peer === peer);
      const [last, verdict] = [calls.at(-1), verdictOf(calls.map(({ call }) => call))];
      if (!last && !delegates.includes(peer)) return [];
      return {
        id: `inner:${from}:${to}`,
        from: agentRow(name),
        to: agentRow(peer),
        label: `${verdict ? `${verdict[0]}: ` : ''}delegates${last ? ` ×${calls.length}` : ''}`,
        tone: verdict?.[1] ?? (last ? '' : 'faint'),
        leadsTo: last ? { row: stepRow(last.step.number), call: last.call.id } : { row: agentRow(name) },
      };
    }),
  );
}

/** @type {(scene: Scene) => Arrow[]} */
function observerArrows({ outline: { agents } }) {
  return agents.flatMap((observer, to) =>
    agents.flatMap(({ name, is_observer }, from) =>
      observer.is_observer && !is_observer
        ? {
            id: `observes:${from}:${to}`,
            from: agentRow(name),
            to: agentRow(observer.name),
            title: `${observer.name} observes ${name}`,
            tone: 'faint',
            dashed: true,
            leadsTo: { row: agentRow(observer.name) },
          }
        : [],
    ),
  );
}
