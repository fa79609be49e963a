// Keeps what is on screen in the URL's fragment, as in #/watch?run=2&row=d3, so that every view has a URL.

/** @typedef {Record<string, string | number | null | undefined>} Changes A parameter that is empty is left out. */

/** @type {Set<() => void>} */
const listeners = new Set();
const notify = () => listeners.forEach((listener) => listener());
addEventListener('popstate', notify);

export function currentRoute() {
  const [, page = '', query] = /^#\/([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return { page, params: new URLSearchParams(query) };
}

/**
 * Returns the URL of a page with just these parameters.
 * @param {string} page
 * @param {Changes} [params]
 */
export function linkTo(page, params = {}) {
  const given = Object.entries(params).flatMap(([name, value]) => ((value ?? '') === '' ? [] : [[name, `${value}`]]));
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ''}`;
}

/**
 * Returns the current URL with some parameters changed.
 * @param {Changes} changes
 */
export function linkWith(changes) {
  const { page, params } = currentRoute();
  return linkTo(page, { ...Object.fromEntries(params), ...changes });
}

/**
 * @param {string} link From `linkTo` or `linkWith`.
 * @param {{replace?: boolean}} [options] `replace` adds no entry to the history, as suits typing or an arrow key.
 */
export function navigate(link, { replace = false } = {}) {
  if (link === location.hash) return;
  history[replace ? 'replaceState' : 'pushState'](null, '', link);
  notify();
}

/** @param {() => void} listener */
export function onNavigate(listener) {
  listeners.add(listener);
}
