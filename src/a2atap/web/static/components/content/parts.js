// The parts of a message or an artifact, from `show_parts` of the view model. Nothing here fetches a URL.
import { h } from '../../core/dom.js';
import { download } from '../files.js';
import { jsonView } from './json.js';
import { pluralize } from '../labels.js';
import { markdownView, outsideLink } from './markdown.js';
import { bytesOf, fileSize, longText } from './text.js';

/** @import { MarkdownNode } from './markdown.js' */
/**
 * @typedef {{type: 'text' | 'thought' | 'step' | 'data', text: string, markdown: MarkdownNode[] | null,
 *   omitted: number}} TextPart
 * @typedef {{type: 'file' | 'image', name: string, save_as: string, media_type: string, size: number,
 *   base64: string | null}} FilePart
 * @typedef {{type: 'url', name: string, media_type: string, url: string, is_link: boolean}} UrlPart
 * @typedef {TextPart | FilePart | UrlPart} Part
 */

/** @param {Part[]} parts */
export function partsView(parts) {
  return h(
    'div',
    { class: 'parts' },
    parts.map((part) => partView(part)),
  );
}

/**
 * @param {Part} part
 * @param {() => Promise<Part>} [loadWhole] Gets the whole of a part that was cut.
 * @returns {HTMLElement}
 */
export function partView(part, loadWhole) {
  const element = h('div', { class: `part part-${part.type}` });
  /** @param {string} label */
  const wholeButton = (label) =>
    loadWhole
      ? h('button', { class: 'link', onclick: async () => element.replaceWith(partView(await loadWhole())) }, label)
      : '';

  if (part.type === 'url') {
    element.append(fileLine(part), part.is_link ? outsideLink(part.url) : h('code', {}, longText(part.url, 200)));
  } else if ('size' in part) {
    const { type, name, media_type, base64 } = part;
    const save = async () => {
      const whole = base64 === null ? /** @type {FilePart} */ (await loadWhole?.()) : part;
      download(part.save_as, bytesOf(whole.base64 ?? ''));
    };
    // In an <img>, an SVG can run no script and load nothing.
    if (type === 'image' && base64) element.append(h('img', { src: `data:${media_type};base64,${base64}`, alt: name }));
    element.append(
      fileLine(
        part,
        h('span', { class: 'faint grow' }, fileSize(part.size)),
        type === 'image' && base64 === null && wholeButton('Show'),
        base64 !== null || loadWhole ? h('button', { onclick: save }, 'Save') : 'Too large to include',
      ),
    );
  } else {
    element.append(...textViews(part));
    const rest = `${pluralize(part.omitted, 'more character')} `;
    if (part.omitted) element.append(h('div', { class: 'faint' }, rest, wholeButton('Load the rest')));
  }
  return element;
}

/**
 * @param {FilePart | UrlPart} part
 * @param {...import('../../core/dom.js').Child} rest
 */
function fileLine({ name, media_type }, ...rest) {
  const type = media_type && h('bdi', { class: 'faint' }, media_type);
  return h('div', { class: 'row' }, name && h('bdi', { class: 'strong' }, name), type, rest);
}

/** @param {TextPart} part */
function textViews({ type, text, markdown }) {
  if (type === 'data') return [jsonView(text, { lines: 25 })];
  if (!markdown) return [h('div', { class: 'plain', dir: 'auto' }, longText(text))];
  const [rendered, source] = [markdownView(markdown), h('pre', { hidden: true }, longText(text))];
  const button = h('button', { class: 'link source', 'aria-pressed': 'false' }, 'Source');
  button.onclick = () => {
    [rendered.hidden, source.hidden] = [source.hidden, rendered.hidden];
    button.ariaPressed = `${rendered.hidden}`;
  };
  return [button, rendered, source];
}
