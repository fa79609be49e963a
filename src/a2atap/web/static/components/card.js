// An agent card as a person reads it. Its addresses are only text, so the page never loads one.
import { h } from '../core/dom.js';
import { jsonView } from './content/json.js';
import { pill, pluralize } from './labels.js';

/** @import { Label } from './labels.js' */
/** @typedef {{id: string, name: string, description: string, tags: string[], examples: string[]}} Skill */
/**
 * A `CardView`, from `describe_card` of the view model.
 * @typedef {{name: string, version: string, description: string, facts: Record<string, string[]>,
 *   links: Record<string, string>, skills: Skill[], signature: Label, signatures: string[], json: string}} Card
 */
/** @typedef {(text: string) => unknown} OnExample */

/**
 * @param {Card} card
 * @param {{onExample?: OnExample}} [options] With `onExample`, each of a skill's examples is a button.
 */
export function cardView(card, { onExample } = {}) {
  /** @param {string[]} texts */
  const lines = (texts) => texts.map((text) => h('div', {}, h('bdi', {}, text)));
  /** @type {(heading: string, content: import('../core/dom.js').Child) => HTMLElement[]} */
  const fact = (heading, content) => [h('dt', {}, heading), h('dd', {}, content)];
  const source = h('details', {}, h('summary', { class: 'faint' }, 'JSON'));
  source.addEventListener('toggle', () => source.append(jsonView(card.json)), { once: true });
  return h(
    'article',
    { class: 'agent-card stack' },
    h('div', { class: 'row' }, h('h2', {}, h('bdi', {}, card.name)), pill([card.version, 'faint'])),
    card.description && h('p', {}, card.description),
    h(
      'dl',
      { class: 'facts' },
      Object.entries(card.facts).map(([heading, texts]) => fact(heading, lines(texts))),
      Object.entries(card.links).map(([heading, url]) => fact(heading, lines([url]))),
      fact('signature', [pill(card.signature), lines(card.signatures)]),
    ),
    h('h3', {}, pluralize(card.skills.length, 'skill')),
    card.skills.map((skill) => skillView(skill, onExample)),
    source,
  );
}

/**
 * @param {Skill} skill
 * @param {OnExample} [onExample]
 */
function skillView({ id, name, description, tags, examples }, onExample) {
  /** @param {string} text */
  const example = (text) =>
    onExample ? h('button', { type: 'button', class: 'link', onclick: () => onExample(text) }, text) : h('q', {}, text);
  return h(
    'section',
    { class: 'skill box' },
    h(
      'div',
      { class: 'row' },
      h('bdi', { class: 'strong' }, name),
      h('code', { class: 'faint' }, id),
      tags.map((tag) => pill([tag, 'active'])),
    ),
    description && h('p', {}, description),
    examples.length > 0 &&
      h(
        'ul',
        { 'aria-label': 'Examples' },
        examples.map((text) => h('li', {}, example(text))),
      ),
  );
}
