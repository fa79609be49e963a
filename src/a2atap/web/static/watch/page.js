// The Watch page: the agent graph above a choice of views of one run, and the detail pane beside them.
import { createTabs } from '../components/tabs.js';
import { fill, h } from '../core/dom.js';
import { linkWith, navigate } from '../core/router.js';
import { currentStatus } from '../core/status.js';
import { createSlot } from './slot.js';

/** @import { CreatePanel, SelectRow } from './panel.js' */

/** @type {{name: string, title: string, create: CreatePanel, takesFilter?: boolean}[]} */
const VIEWS = [];

/** @returns {import('../core/shell.js').Page} */
export function createWatchPage() {
  /** @type {SelectRow} */
  const select = (row, options) => navigate(linkWith({ row }), options);
  const slots = VIEWS.map(({ create }) => createSlot(create(select)));
  const tabs = createTabs('Views', (view) => navigate(linkWith({ view })));
  const body = h('div', { class: 'pane grow' });
  return {
    element: h('div', { class: 'watch pane' }, tabs.element, body),
    update(params) {
      const names = VIEWS.map(({ name }) => name);
      const index = Math.max(names.indexOf(params.get('view') ?? ''), 0);
      const run = Number(params.get('run') ?? currentStatus().run ?? 1);
      tabs.draw(VIEWS, names[index]);
      if (body.firstChild !== slots[index]?.element) fill(body, slots[index]?.element);
      slots[index]?.show({ run, isLive: false, filter: '', row: params.get('row') }, '');
    },
  };
}
