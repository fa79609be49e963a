// The frame around the pages: the header, the banner for a lost connection, and switching between pages.
import { sentence, toast } from '../components/notices.js';
import { ApiError, Disconnected, isAbort } from './api.js';
import { fill, h } from './dom.js';
import { addShortcuts, showShortcuts } from './keys.js';
import { currentRoute, linkTo, navigate, onNavigate } from './router.js';
import { onStatus, watchStatus } from './status.js';

/**
 * A page is created when it is first shown, and keeps its state while another one is.
 * @typedef {object} Page
 * @property {HTMLElement} element
 * @property {(signal: AbortSignal) => void} [enter] Called when the page is shown. The signal aborts when it is left.
 * @property {(params: URLSearchParams) => void} [update] Called after `enter`, and whenever the URL changes.
 */
/**
 * @typedef {object} PageEntry
 * @property {string} name Its part of the URL.
 * @property {string} title
 * @property {() => Page} create
 * @property {() => HTMLElement} [badge] Makes an element that stays beside the title, such as a count.
 * @property {() => HTMLElement} [notice] Makes an element that stays above the other pages.
 */

/** @param {PageEntry[]} entries The first is the default. */
export async function startShell(entries) {
  addEventListener('unhandledrejection', reportFailure);
  const links = entries.map(({ name, title, badge }) => h('a', { href: linkTo(name) }, title, badge?.()));
  const [status, banner] = [h('span', { class: 'status' }), h('div', { class: 'banner', role: 'alert' })];
  const main = h('main');
  const header = h(
    'header',
    {},
    h('h1', {}, 'a2atap'),
    h('nav', { 'aria-label': 'Pages', hidden: entries.length < 2 }, links),
    status,
    h(
      'button',
      { class: 'icon', title: 'Light or dark (t)', 'aria-label': 'Light or dark', onclick: switchTheme },
      '◐',
    ),
    h('button', { class: 'icon', title: 'Shortcuts (?)', 'aria-label': 'Shortcuts', onclick: showShortcuts }, '?'),
  );
  const notices = entries.map(({ notice }) => notice?.());
  document.body.append(header, banner, h('div', {}, notices), main);
  addShortcuts([
    { keys: ['?'], help: 'Show these shortcuts', run: showShortcuts },
    { keys: ['t'], help: 'Switch between light and dark', run: switchTheme },
    ...entries.map(({ title }, index) => ({
      keys: [`${index + 1}`],
      help: `Go to ${title}`,
      run: () => navigate(links[index].hash),
    })),
  ]);
  onStatus(({ title, tap, lost }) => {
    document.title = title ? `${title} · a2atap` : 'a2atap';
    fill(status, tap && !lost && h('span', { class: 'good live' }, `Run ${tap.run} is live`), h('bdi', {}, title));
    fill(banner, lost && sentence(lost));
  });
  await watchStatus();
  const show = pageSwitcher(entries, links, notices, main);
  onNavigate(show);
  show();
}

/**
 * @param {PageEntry[]} entries
 * @param {HTMLAnchorElement[]} links
 * @param {(HTMLElement | undefined)[]} notices
 * @param {HTMLElement} main
 */
function pageSwitcher(entries, links, notices, main) {
  /** @type {Page[]} */
  const pages = [];
  let shown = -1;
  let leaving = new AbortController();
  return () => {
    const { page: name, params } = currentRoute();
    const index = entries.findIndex((entry) => entry.name === name);
    if (index < 0) return navigate(linkTo(entries[0].name), { replace: true });
    links[index].hash = location.hash; // so that the user comes back to the same place
    if (index !== shown) {
      leaving.abort();
      [leaving, shown] = [new AbortController(), index];
      if (!pages[index]) main.append((pages[index] = entries[index].create()).element);
      pages.forEach((page, each) => (page.element.hidden = each !== index));
      links.forEach((link, each) => (link.ariaCurrent = each === index ? 'page' : null));
      notices.forEach((notice, each) => notice?.toggleAttribute('hidden', each === index));
      pages[index].enter?.(leaving.signal);
    }
    pages[index].update?.(params);
  };
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
}

/**
 * Shows an error from the server that no view has handled, so a button's listener needs no `catch` of its own.
 * @param {PromiseRejectionEvent} event
 */
function reportFailure(event) {
  const { reason } = event;
  if (isAbort(reason) || reason instanceof ApiError) event.preventDefault();
  if (reason instanceof ApiError && !(reason instanceof Disconnected)) toast(reason.message, 'bad');
}
