// The buttons beside the detail pane's title.
import { copy } from '../components/files.js';
import { get } from '../core/api.js';
import { linkTo, navigate } from '../core/router.js';

/** @import { Summary } from './view.js' */
/**
 * @typedef {object} DetailAction
 * @property {string} label
 * @property {string} key Its shortcut.
 * @property {(summary: Summary) => boolean} appliesTo
 * @property {(id: string, summary: Summary) => unknown} run
 */

/** @type {DetailAction[]} */
export const COPY_ACTIONS = [
  {
    label: 'Copy assertion',
    key: 'a',
    appliesTo: ({ kind, detail }) => kind !== 'agent' && (detail.within !== null || !['call', 'task'].includes(kind)),
    async run(id, { run }) {
      const assertion = await get('detail/snippet', { id, run, kind: 'assertion' });
      await copy(assertion, `Copied: ${assertion}`);
    },
  },
  {
    label: 'Copy curl',
    key: 'c',
    appliesTo: ({ calls }) => calls.length > 0,
    async run(id, { run, calls: [[call]] }) {
      const command = await get('detail/snippet', { id, run, kind: 'curl' });
      await copy(command, `Copied ${call} as a curl command. Fill in any [redacted] credential.`);
    },
  },
];

/** @type {DetailAction} Only the live page has Chat, so it hands this in. */
export const CHAT_ACTION = {
  label: 'Chat',
  key: 'm',
  appliesTo: ({ url }) => Boolean(url),
  run: (_, { url }) => navigate(linkTo('chat', { url })),
};
