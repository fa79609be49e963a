// JSON that folds. It is read from its text, so large numbers and repeated keys show as they were sent.
import { h } from '../../core/dom.js';
import { copy } from '../files.js';
import { pluralize } from '../labels.js';
import { longText } from './text.js';

/**
 * @typedef {object} Member
 * @property {string} [key] Its key's JSON, if it is in an object.
 * @property {string} text Its value's JSON.
 * @property {string | null} [other] The JSON at the same place in a document to compare with. Null if it has none there.
 */

const MEMBERS_AT_A_TIME = 100;
const LONGEST_STRING = 2000;
const LONGEST_PREVIEW = 80;
/** How many lines past the budget may be unfolded to show what has changed. */
const LINES_FOR_CHANGES = 200;

/**
 * Text that is not JSON is shown as it is. The arrow keys move through the folds, and open and close them.
 * @param {string} text
 * @param {object} [options]
 * @param {number} [options.lines] About how many lines are unfolded at first.
 * @param {string} [options.other] Another version of the text. The values that differ from it are marked.
 */
export function jsonView(text, { lines = 60, other = '' } = {}) {
  if (!isJson(text)) return h('pre', {}, longText(text));
  const button = h('button', { class: 'link copy', onclick: () => copy(text, 'Copied the JSON.') }, 'Copy');
  const element = h(
    'div',
    { class: 'json', onkeydown: moveFocus },
    drawMember({ text: text.trim(), other: isJson(other) ? other.trim() : undefined }, { lines }),
    button,
  );
  element.querySelector('summary')?.removeAttribute('tabindex');
  return element;
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} text */
function hasMembers(text) {
  return /^[[{]\s*[^\s\]}]/.test(text);
}

/**
 * Spacing and the way that a string is escaped make no difference.
 * @param {string} text
 * @param {Member['other']} other
 */
function differs(text, other) {
  if (other === undefined || other === text) return false;
  if (other === null || !/^["[{]/.test(text)) return true; // parsing would round a large number
  return JSON.stringify(JSON.parse(text)) !== JSON.stringify(JSON.parse(other));
}

/**
 * Gives each member the one of `other` that has its key or its index.
 * @param {Member[]} members
 * @param {string} other
 * @returns {Member[]}
 */
function paired(members, other) {
  const others = new Map(membersOf(other).map(({ key, text }, index) => [key ?? index, text]));
  return members.map((member, index) => ({ ...member, other: others.get(member.key ?? index) ?? null }));
}

/**
 * A fold's members are found and drawn only when it is first opened.
 * @param {Member} member
 * @param {{lines: number}} budget How many more lines may be unfolded.
 * @returns {HTMLElement}
 */
function drawMember({ key, text, other }, budget) {
  const isChanged = differs(text, other);
  const name = key && [h('bdi', { class: 'key' }, longText(key, LONGEST_STRING)), ': '];
  if (!hasMembers(text)) {
    const kind = text[0] === '"' ? 'string' : 'literal';
    return h('div', { class: isChanged && 'changed' }, name, h('bdi', { class: kind }, longText(text, LONGEST_STRING)));
  }
  const start = text.slice(1, LONGEST_PREVIEW).replace(/\s+/g, ' ');
  const preview = h('bdi', { class: 'preview' }, longText(start), text.length > LONGEST_PREVIEW && '…');
  const body = h('div', { class: 'members' });
  const fold = h('details', {}, h('summary', { tabindex: -1 }, name, text[0], preview), body, text.at(-1));
  const isAlike = other && other[0] === text[0] && hasMembers(other);
  const members = () => (isAlike ? paired(membersOf(text), other) : membersOf(text));
  if (isChanged) fold.className = isAlike ? 'has-changes' : 'changed';
  if (budget.lines > (isChanged ? -LINES_FOR_CHANGES : 0)) {
    drawMembers(body, members(), budget);
    fold.open = true;
  } else {
    fold.addEventListener('toggle', () => drawMembers(body, members(), { lines: 20 }), { once: true });
  }
  return fold;
}

/**
 * @param {HTMLElement} body
 * @param {Member[]} members
 * @param {{lines: number}} budget
 */
function drawMembers(body, members, budget) {
  const next = members.splice(0, MEMBERS_AT_A_TIME);
  budget.lines -= next.length + 1;
  body.append(...next.map((member) => drawMember(member, budget)));
  if (!members.length) return;
  const more = h('button', { class: 'link' }, `Show more (${pluralize(members.length, 'item')} left)`);
  more.onclick = () => {
    drawMembers(body, members, { lines: 0 });
    more.remove();
    body.querySelector(/** @type {'button'} */ (':scope > button'))?.focus({ preventScroll: true });
  };
  body.append(more);
}

/**
 * Cuts a valid object or array that is not empty into its members.
 * @param {string} text
 */
function membersOf(text) {
  /** @type {Member[]} */
  const members = [];
  let [depth, start] = [0, 1];
  let key;
  for (let at = 1; at < text.length; at++) {
    const mark = text[at];
    if (mark === '"') {
      while (text[++at] !== '"') if (text[at] === '\\') at++;
    } else if (mark === '{' || mark === '[') {
      depth++;
    } else if (depth) {
      if (mark === '}' || mark === ']') depth--;
    } else if (mark === ':' || mark === ',' || at === text.length - 1) {
      const piece = text.slice(start, at).trim();
      if (mark === ':') key = piece;
      else members.push({ key, text: piece });
      start = at + 1;
    }
  }
  return members;
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const summary = /** @type {HTMLElement} */ (event.target);
  const fold = summary.parentElement;
  if (!(fold instanceof HTMLDetailsElement) || !event.key.startsWith('Arrow')) return;
  event.preventDefault();
  const all = [.../** @type {HTMLElement} */ (event.currentTarget).querySelectorAll('summary')];
  const visible = all.filter((each) => !each.parentElement?.parentElement?.closest('.json details:not([open])'));
  if (event.key === (fold.open ? 'ArrowLeft' : 'ArrowRight')) fold.open = !fold.open;
  else if (event.key !== 'ArrowLeft') visible[visible.indexOf(summary) + (event.key === 'ArrowUp' ? -1 : 1)]?.focus();
  else fold.parentElement?.closest('.json details')?.querySelector('summary')?.focus();
}
