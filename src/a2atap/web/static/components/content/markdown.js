// Draws Markdown that the server has parsed. Only the elements named here can come of it, and none loads anything.
import { h } from '../../core/dom.js';

/** @import { Child } from '../../core/dom.js' */
/** @typedef {string | [tag: string, children: unknown[], value: string]} MarkdownNode Its children are nodes too. */

const TAGS = /** @type {(keyof HTMLElementTagNameMap)[]} */ (
  'p h1 h2 h3 h4 h5 h6 blockquote ul ol li pre code em strong s hr table thead tbody tr th td'.split(' ')
);

/** @param {MarkdownNode[]} nodes */
export function markdownView(nodes) {
  return h('div', { class: 'markdown' }, nodes.map(drawNode));
}

/**
 * A link to another site, whose text is its target.
 * @param {string} url One that the server has allowed.
 */
export function outsideLink(url) {
  return h('a', { href: url, target: '_blank', rel: 'noreferrer noopener', dir: 'ltr' }, url);
}

/**
 * @param {MarkdownNode} node
 * @returns {Child}
 */
function drawNode(node) {
  if (typeof node === 'string') return node;
  const [name, children, value] = node;
  const content = /** @type {MarkdownNode[]} */ (children).map(drawNode);
  const tag = TAGS.find((each) => each === name);
  if (tag === 'ol') return h(tag, { start: value || null }, content);
  if (tag) return h(tag, { style: value ? { 'text-align': value } : {} }, content);
  const target = name === 'a' || name === 'image' ? outsideLink(value) : value;
  if (name === 'a' && children.join('') === value) return target;
  return [content, h('span', { class: 'faint' }, name === 'image' ? ' (image: ' : ' (', target, ')')];
}
