// The editors for a pasted scenario and its policy. Their text is kept nowhere else until it runs.
import { createEditor } from '../components/editor.js';
import { acceptFiles } from '../components/files.js';
import { errorBox, sentence, toast } from '../components/notices.js';
import { createTabs } from '../components/tabs.js';
import { fill, h } from '../core/dom.js';

/** @typedef {'scenario' | 'manifest'} Name */
/** @typedef {{editor: Name, line: number | null, message: string}} Mistake */

const LARGEST_FILE = 2 ** 20;
const TABS = [
  { name: 'scenario', title: 'Scenario' },
  { name: 'manifest', title: 'Policy' },
];
const EXAMPLE = `agents:
  - id: shop
    replies:
      - text: 12 in stock

flow:
  - {from: me, to: shop, message: Any paper?}`;

/**
 * @param {HTMLElement} dropZone
 * @param {() => unknown} onInput
 * @param {() => unknown} onSubmit
 */
export function createEditors(dropZone, onInput, onSubmit) {
  const editors = {
    scenario: createEditor('Scenario YAML', { placeholder: EXAMPLE, onInput, onSubmit }),
    manifest: createEditor('ACS manifest', { placeholder: 'An ACS manifest, if you want one.', onInput, onSubmit }),
  };
  const tabs = createTabs('Pasted files', (name) => choose(/** @type {Name} */ (name)));
  const [body, problem] = [h('div', { class: 'pane grow' }), h('div', { class: 'stack' })];
  const element = h('section', { class: 'editors padded stack grow', 'aria-label': 'Pasted YAML' });
  const picker = acceptFiles(dropZone, 'Open a file…', async (file) => {
    if (file.size > LARGEST_FILE) return toast('That file is too large. Name it on the command line.', 'bad');
    const text = await file.text();
    const name = /^["\s]*intervention_points"?:/m.test(text) ? 'manifest' : 'scenario';
    editors[name].text = text;
    choose(name);
    onInput();
  });
  fill(element, h('div', { class: 'row' }, h('div', { class: 'grow' }, tabs.element), picker), body, problem);

  /** @param {Name} name */
  function choose(name) {
    tabs.draw(TABS, name);
    fill(body, editors[name].element);
  }

  choose('scenario');
  return {
    element,
    get texts() {
      return { scenario: editors.scenario.text, manifest: editors.manifest.text };
    },
    set texts({ scenario, manifest }) {
      [editors.scenario.text, editors.manifest.text] = [scenario, manifest];
      choose('scenario');
    },
    /** @param {Mistake | null} mistake */
    mark(mistake) {
      for (const editor of Object.values(editors)) editor.mark([]);
      if (!mistake) return fill(problem);
      const { editor, line, message } = mistake;
      if (!line) return fill(problem, errorBox(message));
      editors[editor].mark([{ line, tone: 'bad', message: sentence(message) }]);
      const onclick = () => {
        choose(editor);
        editors[editor].goTo(line);
      };
      const place = h('button', { class: 'link', onclick }, `Line ${line} of the ${editor}`);
      fill(problem, h('div', {}, place), errorBox(message));
    },
  };
}
