// The views of a run that the Watch page has tabs for.
import { createSequencePanel } from '../diagrams/sequence.js';
import { createFindingsPanel } from './findings.js';
import { tablePanel } from './tables.js';
import { createTreePanel } from './tree.js';

/**
 * `example` is a condition that suits the view. A view without one takes no filter.
 * @type {{name: string, title: string, create: import('./panel.js').CreatePanel, example?: string}[]}
 */
export const VIEWS = [
  { name: 'tree', title: 'Tree', create: createTreePanel, example: 'state == "failed"' },
  { name: 'sequence', title: 'Sequence', create: createSequencePanel },
  { name: 'calls', title: 'Calls', create: tablePanel('calls'), example: 'duration > 1s' },
  { name: 'tasks', title: 'Tasks', create: tablePanel('tasks'), example: 'polls > 3' },
  { name: 'findings', title: 'Findings', create: createFindingsPanel, example: 'severity == "error"' },
];

/**
 * Returns the name of the view that lists a row.
 * @param {string | null} row
 */
export function viewOf(row) {
  if (!row || /^([dmt]\d+$|agent:)/.test(row)) return 'tree';
  return /^[ceh]\d+$/.test(row) ? 'calls' : 'tasks';
}
